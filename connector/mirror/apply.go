package mirror

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"iggybridge/connector/iggy"
	"iggybridge/internal/base/rawjson"
)

// ErrNotUnderstood is wrapped by the error for a record or item that cannot be
// folded. Skipping it could leave the state wrong: take a new snapshot instead.
var ErrNotUnderstood = errors.New("not understood by this version")

var errNoObject = errors.New("not a JSON object")

// Apply folds one record into the state and returns what changed: parents are
// set first and deleted last. After an error the state is as it was.
//
// A record is applied by id even if its entity or parent is absent or newer,
// which is what makes a replay over a moving listing converge.
func (s *State) Apply(r iggy.Record) ([]Change, error) {
	changes, err := s.Plan(r)
	for _, c := range changes {
		s.Set(c.Group, c.Subject, c.After)
	}
	return changes, err
}

// Plan returns the changes that [State.Apply] would make, and makes none.
func (s *State) Plan(r iggy.Record) ([]Change, error) {
	p := plan{state: s}
	if err := p.fold(r); err != nil {
		return nil, fmt.Errorf("the %.80q record of op %d is %w: %w", r.Kind, r.Op, ErrNotUnderstood, err)
	}
	return p.changes, nil
}

// CanApply reports whether this version understands a record.
func CanApply(r iggy.Record) bool {
	switch r.Kind {
	case "partitions_changed", "consumer_group_partition_handed_over", "user_permissions_updated":
		_, err := nothing.Plan(r) // only these need more of their body than their ids
		return err == nil
	}
	return r.Subject != ""
}

// nothing is a state that stays empty.
var nothing = New(0)

// A plan gathers the changes of one record before any of them is made.
type plan struct {
	state   *State
	changes []Change
}

func (p *plan) fold(r iggy.Record) error {
	if r.Subject == "" {
		return errors.New("its kind is unknown, or it names no entity")
	}
	if !rawjson.IsObject(r.Raw) {
		return errNoObject
	}
	group := iggy.GroupNamed(r.Group)
	switch r.Kind {
	case "stream_created", "stream_updated", "consumer_group_created", "consumer_group_member_joined",
		"user_created", "user_updated", "personal_access_token_created", "session_registered":
		p.set(group, r.Subject, itemOf(r.Raw))
	case "stream_deleted", "topic_deleted", "consumer_group_deleted", "consumer_group_member_left",
		"user_deleted", "personal_access_token_deleted", "session_closed":
		p.remove(group, r.Subject)
	case "topic_created", "topic_updated":
		topic, partitions := itemsOfTopic(r.Raw)
		p.set(group, r.Subject, topic)
		p.set(iggy.Partitions, r.Subject+"/partitions", partitions)
	case "partitions_changed":
		p.set(group, r.Subject, itemOf(r.Raw))
		return p.removePartitions(strings.TrimSuffix(r.Subject, "partitions"), r.Raw)
	case "consumer_group_partition_handed_over":
		return p.handOver(r.Subject, r.Raw)
	case "user_permissions_updated":
		return p.replacePermissions(r.Subject, r.Raw)
	case "user_password_changed":
		return nil // no item shows a password
	default:
		return errors.New("its kind is unknown")
	}
	return nil
}

func (p *plan) add(c Change) {
	if p.changes == nil {
		p.changes = make([]Change, 0, 2) // enough for most records
	}
	p.changes = append(p.changes, c)
}

func (p *plan) set(group iggy.Groups, subject string, after []byte) {
	if !p.state.groups.Has(group) {
		return
	}
	if before := p.state.Get(group, subject); !bytes.Equal(before, after) {
		p.add(Change{group, subject, before, after})
	}
}

// remove also takes the entity's children, for which the server sends no records.
func (p *plan) remove(group iggy.Groups, subject string) {
	if before := p.state.Get(group, subject); before != nil {
		p.add(Change{group, subject, before, nil})
	}
	if childrenOf(group) == 0 {
		return
	}
	for child := range p.state.Items(childrenOf(group), subject+"/") {
		p.add(Change{child.Group, child.Subject, child.Raw, nil})
	}
	slices.Reverse(p.changes)
}

func childrenOf(group iggy.Groups) iggy.Groups {
	switch group {
	case iggy.Streams, iggy.Topics, iggy.ConsumerGroups:
		return iggy.Topics | iggy.Partitions | iggy.ConsumerGroups | iggy.ConsumerGroupMembers
	case iggy.Users:
		return iggy.PersonalAccessTokens
	}
	return 0
}

func (p *plan) replacePermissions(subject string, record []byte) error {
	before := p.state.Get(iggy.Users, subject)
	permissions := rawjson.Get(record, "permissions")
	if permissions == nil {
		return errors.New("it has no permissions")
	}
	if before == nil {
		return nil
	}
	if !rawjson.IsObject(before) {
		return errNoObject
	}
	p.set(iggy.Users, subject, withField(before, "permissions", permissions))
	return nil
}

func (p *plan) removePartitions(topicPrefix string, record []byte) error {
	list := rawjson.Get(record, "removed_partition_ids")
	if string(list) == "[]" {
		return nil
	}
	var removed []uint64
	if err := json.Unmarshal(list, &removed); err != nil {
		return fmt.Errorf("removed_partition_ids: %w", err)
	}
	slices.Sort(removed)
	return p.reassign(topicPrefix, func(_ string, held []uint64) []uint64 {
		return slices.DeleteFunc(held, func(id uint64) bool {
			_, gone := slices.BinarySearch(removed, id)
			return gone
		})
	})
}

func (p *plan) handOver(consumerGroup string, record []byte) error {
	var partition uint64
	if err := json.Unmarshal(rawjson.Get(record, "partition_id"), &partition); err != nil {
		return fmt.Errorf("partition_id: %w", err)
	}
	members := consumerGroup + "/members/"
	receiver := members + string(rawjson.Get(record, "member_id"))
	return p.reassign(members, func(member string, held []uint64) []uint64 {
		held = slices.DeleteFunc(held, func(id uint64) bool { return id == partition })
		if member == receiver {
			held = append(held, partition)
			slices.Sort(held)
		}
		return held
	})
}

// reassign rewrites the partitions of every member under prefix.
func (p *plan) reassign(prefix string, rewrite func(member string, held []uint64) []uint64) error {
	for item := range p.state.Items(iggy.ConsumerGroupMembers, prefix) {
		var held []uint64
		if err := json.Unmarshal(rawjson.Get(item.Raw, "partition_ids"), &held); err != nil {
			return fmt.Errorf("partition_ids of %s: %w", item.Subject, err)
		}
		if now := rewrite(item.Subject, slices.Clone(held)); !slices.Equal(now, held) {
			ids, _ := json.Marshal(now) // numbers cannot fail
			p.set(item.Group, item.Subject, withField(item.Raw, "partition_ids", ids))
		}
	}
	return nil
}
