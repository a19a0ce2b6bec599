// Package promise judges what a route sent against the simulator's past. It
// reads events as any consumer would, and shares no code with the bridge.
package promise

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"iggybridge/connector/iggy/iggytest"
)

// A Route says what a route without WHERE, and from any start but latest, was asked to send.
type Route struct {
	// Streams and Groups are its settings, as lists. Empty means all.
	Streams, Groups []string
	// Repeats allows an event to come again, with the same id and place.
	Repeats bool
}

// ErrBehind is wrapped by the error for a route that kept its promise so far, but has not caught up.
var ErrBehind = errors.New("the route has not caught up")

// Check judges a route's events, in the order in which they arrived, against a server at rest.
func (r Route) Check(events [][]byte, server *iggytest.Server) error {
	c := consumer{
		Route:   r,
		selects: r.pattern().MatchString,
		past:    newPast(server.Histories()),
		held:    map[string]json.RawMessage{},
		seen:    map[string]place{},
		touched: map[string]bool{},
	}
	for i, body := range events {
		if err := c.take(body); err != nil {
			return fmt.Errorf("event %d: %w: %.2000s", i, err, body)
		}
	}
	if c.awaitsSynced || !c.begun {
		return fmt.Errorf("%w: synced has yet to come", ErrBehind)
	}
	if err := c.holds(server.State()); err != nil {
		return fmt.Errorf("%w: %w", ErrBehind, err)
	}
	return nil
}

type place struct {
	Epoch string
	Seq   uint64 `json:",string"`
}

type event struct {
	place
	SpecVersion, ID, Type, Subject, LogID string
	Data                                  struct {
		Group, Action, Cause, Kind, Summary string
		Op                                  uint64
		Exact, Resync                       bool
		Lost                                []string
		Before, After, Record               json.RawMessage
		Names                               map[string]string
	}
}

// A consumer only sets and deletes each subject.
type consumer struct {
	Route
	selects func(stream string) bool
	past    *past
	held    map[string]json.RawMessage
	seen    map[string]place
	last    place

	begun, awaitsSynced bool
	// beganInLoss means that the first listing is under way, after a gap that it does not mend.
	beganInLoss bool
	// lost holds the groups that gaps have named since the last synced.
	lost []string
	// inexact means that some of the initial events which await their synced are not exact.
	inexact bool
	// record is the last one since which nothing was lost, or nil.
	record *located

	// agreed is a record after which the consumer held the server's state, or nil. It has since written to the
	// touched subjects. selected says which streams were in scope then.
	agreed            *located
	touched, selected map[string]bool
}

func (c *consumer) take(body []byte) error {
	var e event
	if err := json.Unmarshal(body, &e); err != nil {
		return err
	}
	if e.SpecVersion != "1.0" || e.ID == "" || strings.Contains(e.ID, ".") {
		return errors.New("it is no CloudEvent with an id that holds no dot")
	}
	if at, repeat := c.seen[e.ID]; repeat {
		if c.Repeats && at == e.place {
			return nil
		}
		return fmt.Errorf("its id came before, at %v", at)
	}
	dueSeq := uint64(1)
	if e.Epoch == c.last.Epoch {
		dueSeq = c.last.Seq + 1
	}
	if e.Seq != dueSeq {
		return fmt.Errorf("its place does not follow %v", c.last)
	}
	if !c.begun {
		c.begun = true
		c.awaitsSynced = true
		c.beganInLoss = e.Type == "iggy.entity.gap" && !e.Data.Resync
	}
	c.seen[e.ID] = e.place
	c.last = e.place
	switch e.Type {
	case "iggy.entity.gap":
		c.awaitsSynced = true
		c.record = nil
		c.agreed = nil
		c.lost = append(c.lost, e.Data.Lost...)
		if e.Data.Resync {
			clear(c.held)
		}
		return nil
	case "iggy.entity.synced":
		return c.synced(&e)
	default:
		return c.change(&e)
	}
}

func (c *consumer) synced(e *event) error {
	if !c.awaitsSynced {
		return errors.New("synced follows neither a gap nor the start")
	}
	c.awaitsSynced = false
	c.record = nil
	if !c.beganInLoss {
		c.lost = nil
	}
	c.beganInLoss = false
	if c.inexact {
		c.inexact = false
		return nil // the route began inside a loss
	}
	err := errors.New("the server never had this op")
	for state := range c.past.statesAt(e.LogID, e.Data.Op) {
		if err = c.holds(state); err == nil {
			break
		}
	}
	return err
}

func (c *consumer) change(e *event) error {
	d := &e.Data
	before, after := orNil(d.Before), orNil(d.After)
	inStreams := len(c.Streams) == 0 || c.selects(d.Names["stream"])
	fromSnapshot := d.Cause == "snapshot" || d.Cause == "initial"
	switch {
	case e.Type != "iggy.entity."+d.Group+"."+d.Action:
		return errors.New("its type is not its group and action")
	case !c.carries(e.Subject) || !inStreams:
		return errors.New("it is outside the route's scope")
	case d.Summary == "" || strings.ContainsAny(d.Summary, "\r\n"):
		return errors.New("its summary is not one line")
	case !equal(before, c.held[e.Subject]):
		return fmt.Errorf("its before is not the last after, %s", c.held[e.Subject])
	case !actionFits(d.Action, before, after):
		return errors.New("its action does not fit its before and after")
	case fromSnapshot && (!c.awaitsSynced || equal(before, after)):
		return errors.New("nothing was lost, or nothing differs")
	}
	if err := errors.Join(c.checkRecord(e), c.checkFamily(e)); err != nil {
		return err
	}
	c.touched[e.Subject] = true
	if d.Cause == "initial" && !d.Exact {
		c.inexact = true
	}
	if after == nil {
		delete(c.held, e.Subject)
	} else {
		c.held[e.Subject] = after
	}
	return nil
}

func actionFits(action string, before, after json.RawMessage) bool {
	switch action {
	case "created":
		return before == nil && after != nil
	case "deleted":
		return after == nil
	case "updated":
		return incarnationOf(before) == incarnationOf(after)
	}
	return true
}

// checkRecord requires one event for each record, and the server's own state after each op.
func (c *consumer) checkRecord(e *event) error {
	if !e.Data.Exact {
		c.record = nil
	}
	if last := c.record; last != nil && e.Data.Op > last.Op && !last.compared {
		last.compared = true
		if e.Data.Cause != "snapshot" {
			if err := c.holdsAfter(last); err != nil {
				return fmt.Errorf("after op %d: %w", last.Op, err)
			}
		}
	}
	if e.Data.Cause != "record" {
		return nil
	}
	now := c.past.locate(e.LogID, e.Data.Record)
	if now == nil || now.Subject != e.Subject {
		return errors.New("the server wrote no such record about this subject")
	}
	if c.record != nil && len(c.Streams) == 0 {
		for _, skipped := range now.since(c.record) {
			if c.carries(skipped.Subject) && c.carriesGroup(skipped.Group) && !slices.Contains(c.lost, skipped.Group) {
				return fmt.Errorf("no event came for the record %s", skipped.Raw)
			}
		}
	}
	if e.Data.Exact {
		c.record = now
	}
	return nil
}

// checkFamily requires that parents come first and go last, and give their names.
func (c *consumer) checkFamily(e *event) error {
	if len(c.Groups) > 0 || !e.Data.Exact {
		return nil
	}
	for subject := range c.held {
		if e.Data.Action == "deleted" && strings.HasPrefix(subject, e.Subject+"/") {
			return fmt.Errorf("it is deleted before its child %s", subject)
		}
	}
	parts := strings.Split(e.Subject, "/")
	for n := 2; n < len(parts); n += 2 {
		parent := c.held[strings.Join(parts[:n], "/")]
		if parent == nil && e.Data.Cause == "snapshot" && e.Data.Action != "created" {
			continue // it was rescued without its parent
		}
		if noun := strings.TrimSuffix(parts[n-2], "s"); parent == nil || e.Data.Names[noun] != nameOf(parent) {
			return fmt.Errorf("it does not name its %s, %s", noun, parent)
		}
	}
	return nil
}

func orNil(value json.RawMessage) json.RawMessage {
	if string(value) == "null" {
		return nil
	}
	return value
}

func equal(a, b json.RawMessage) bool {
	decode := func(raw []byte) (value any) {
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		_ = decoder.Decode(&value) // what is absent stays nil
		return value
	}
	return bytes.Equal(a, b) || reflect.DeepEqual(decode(a), decode(b))
}

func nameOf(item json.RawMessage) string {
	var named struct{ Name, Username string }
	_ = json.Unmarshal(item, &named) // what is absent has no name
	return named.Name + named.Username
}

// An incarnation tells apart the entities that have had one id.
type incarnation struct {
	Stream uint64 `json:"stream_created_op"`
	Topic  uint64 `json:"topic_created_op"`
	User   uint64 `json:"user_created_at"`
}

func incarnationOf(item json.RawMessage) (of incarnation) {
	_ = json.Unmarshal(item, &of) // what is absent has none
	return of
}
