package judge

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// mirror is the state that a consumer keeps. Items are filed under their stream, user or session, which keeps cascades short.
type mirror struct {
	groups  groupSet
	byOwner map[string]map[string][]byte
}

type effect func(m *mirror, subject string, record object) error

var effects = map[string]effect{
	"stream_created":                       setItem,
	"stream_updated":                       setItem,
	"stream_deleted":                       removeItem,
	"topic_created":                        setTopic,
	"topic_updated":                        setTopic,
	"topic_deleted":                        removeItem,
	"partitions_changed":                   changePartitions,
	"consumer_group_created":               setItem,
	"consumer_group_deleted":               removeItem,
	"consumer_group_member_joined":         setItem,
	"consumer_group_member_left":           removeItem,
	"consumer_group_partition_handed_over": handOver,
	"user_created":                         setItem,
	"user_updated":                         setItem,
	"user_deleted":                         removeItem,
	"user_password_changed":                func(*mirror, string, object) error { return nil },
	"user_permissions_updated":             setPermissions,
	"personal_access_token_created":        setItem,
	"personal_access_token_deleted":        removeItem,
	"session_registered":                   setItem,
	"session_closed":                       removeItem,
}

var notInItems = []string{
	"op", "ordinal", "checksum", "timestamp", "actor_user_id", "kind",
	"consumer_groups_count", "members_count", "removed_partition_ids", "requested_op",
}

// fold applies changes to a snapshot's items.
func fold(items map[string][]byte, changes []*event, groups groupSet) (map[string][]byte, error) {
	m := &mirror{groups: groups, byOwner: map[string]map[string][]byte{}}
	for subject, item := range items {
		m.near(subject)[subject] = item
	}
	for _, e := range changes {
		r := e.record.following()
		if r.Subject == "" { // appended raw, which leaves the simulator's state alone
			continue
		}
		if err := effects[r.Kind](m, e.subject, newReader(e.data).object); err != nil {
			return nil, fmt.Errorf("event %d: %w", e.index, err)
		}
	}
	state := map[string][]byte{}
	for _, items := range m.byOwner {
		maps.Copy(state, items)
	}
	return state, nil
}

// near returns the items that have the same owner as subject.
func (m *mirror) near(subject string) map[string][]byte {
	owner := prefixOf(subject, 2)
	if m.byOwner[owner] == nil {
		m.byOwner[owner] = map[string][]byte{}
	}
	return m.byOwner[owner]
}

func setItem(m *mirror, subject string, record object) (err error) {
	if !m.groups.has(groupOfSubject(subject)) {
		return nil
	}
	item := maps.Clone(record)
	for _, name := range notInItems {
		delete(item, name)
	}
	m.near(subject)[subject], err = json.Marshal(item)
	return err
}

func removeItem(m *mirror, subject string, _ object) error {
	maps.DeleteFunc(m.near(subject), func(s string, _ []byte) bool { return s == subject || strings.HasPrefix(s, subject+"/") })
	return nil
}

func setTopic(m *mirror, subject string, record object) error {
	counted := object{"group": json.RawMessage(`"partitions"`)}
	for _, name := range []string{"stream_id", "stream_created_op", "topic_id", "topic_created_op", "partitions_count"} {
		counted[name] = record[name]
	}
	delete(record, "partitions_count")
	return errors.Join(setItem(m, subject, record), setItem(m, subject+"/partitions", counted))
}

func setPermissions(m *mirror, subject string, record object) error {
	user := newReader(m.near(subject)[subject])
	if user.err != nil {
		return fmt.Errorf("there is no %s", subject)
	}
	user.object["permissions"] = record["permissions"]
	return setItem(m, subject, user.object)
}

func changePartitions(m *mirror, subject string, record object) error {
	var removed []uint64
	if err := json.Unmarshal(record["removed_partition_ids"], &removed); err != nil {
		return err
	}
	return errors.Join(setItem(m, subject, record), m.reassign(prefixOf(subject, 4), removed, ""))
}

func handOver(m *mirror, group string, record object) error {
	r := reader{object: record}
	partition := r.number("partition_id")
	receiver := ""
	if r.has("member_id") {
		receiver = fmt.Sprintf("%s/members/%d", group, r.number("member_id"))
	}
	return errors.Join(r.err, m.reassign(group, []uint64{partition}, receiver))
}

// reassign takes partitions from every member under a topic or group, and gives them to the receiver if there is one.
func (m *mirror) reassign(under string, moved []uint64, receiver string) error {
	for subject, item := range m.near(under) {
		if groupOfSubject(subject) != members || !strings.HasPrefix(subject, under+"/") {
			continue
		}
		member := newReader(item).object
		var ids []uint64
		if err := json.Unmarshal(member["partition_ids"], &ids); err != nil {
			return err
		}
		ids = slices.DeleteFunc(ids, func(id uint64) bool { return slices.Contains(moved, id) })
		if subject == receiver {
			ids = append(ids, moved...)
			slices.Sort(ids)
		}
		member["partition_ids"], _ = json.Marshal(ids) // numbers always encode
		if err := setItem(m, subject, member); err != nil {
			return err
		}
	}
	return nil
}
