package route_test

// This file judges from an archive alone. It imports nothing of the bridge or
// the simulator, so that it still holds when they change.

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const (
	ownSource  = "/iggy"
	typeGap    = "iggy.entity.gap"
	typeSynced = "iggy.entity.synced"
)

var guarantees = []struct {
	name  string
	check func(*resumption) error
}{
	{"ids are unique", (*resumption).idsAreUnique},
	{"seq has no gap", (*resumption).seqHasNoGap},
	{"each before is the previous after", (*resumption).beforeIsThePreviousAfter},
	{"a consumer ends with the server's state", (*resumption).consumerConverges},
	{"every record gets its event", (*resumption).everyRecordIsTold},
	{"no record is told twice", (*resumption).noRecordIsToldTwice},
	{"a gap comes before what is not exact", (*resumption).gapComesFirst},
	{"a calm checkpoint needs no resync", (*resumption).calmNeedsNoResync},
	{"a route from latest lists nothing", (*resumption).latestListsNothing},
}

// A resumption is what a consumer saw of a route that was upgraded at one checkpoint.
type resumption struct {
	archive *archive
	route   archivedRoute
	from    archivedCheckpoint
	feed    []seenEvent
	// earlier is what the release had sent, and later is what this version sent.
	earlier, later []seenEvent
}

// A seenEvent is an event of a feed or of a route.
type seenEvent struct {
	ID, Source, Type, Subject string
	Epoch, PrevEpoch          string
	Seq, PrevSeq              uint64 `json:",string"`
	Data                      struct {
		recordID            // of a feed's change
		Record              recordID
		Cause, Kind, Reason string
		Exact, Resync       bool
		Before, After       json.RawMessage
	}
}

type recordID struct {
	Op, Ordinal uint64
	Checksum    string
}

func decodeEvents(t *testing.T, bodies []json.RawMessage) []seenEvent {
	events := make([]seenEvent, len(bodies))
	for i, body := range bodies {
		must(t, json.Unmarshal(body, &events[i]))
	}
	return events
}

func (e seenEvent) isNotice() bool { return e.Type == typeGap || e.Type == typeSynced }

func (e seenEvent) isResync() bool { return e.Type == typeGap && e.Data.Resync }

func (e seenEvent) String() string {
	switch e.Type {
	case typeGap:
		return fmt.Sprintf("#%d gap %s resync=%t", e.Seq, e.Data.Reason, e.Data.Resync)
	case typeSynced:
		return fmt.Sprintf("#%d synced", e.Seq)
	}
	action := strings.TrimPrefix(path.Ext(e.Type), ".")
	return fmt.Sprintf("#%d %s %s %s op=%d exact=%t", e.Seq, e.Data.Cause, action, e.Subject, e.Data.Op, e.Data.Exact)
}

func (r *resumption) all() []seenEvent { return slices.Concat(r.earlier, r.later) }

// story lists the last events before the checkpoint, and all after it.
func (r *resumption) story() string {
	const context = 5
	var lines []string
	for _, e := range r.earlier[max(len(r.earlier)-context, 0):] {
		lines = append(lines, "old "+e.String())
	}
	for _, e := range r.later {
		lines = append(lines, "new "+e.String())
	}
	return strings.Join(lines, "\n")
}

func (r *resumption) idsAreUnique() error {
	seen := map[string]seenEvent{}
	for _, e := range r.all() {
		if first, repeat := seen[e.ID]; repeat {
			return fmt.Errorf("%v has the id %s, as %v had", e, e.ID, first)
		}
		seen[e.ID] = e
	}
	return nil
}

func (r *resumption) seqHasNoGap() error {
	var last seenEvent
	for _, e := range r.all() {
		follows := e.Seq == last.Seq+1
		if e.Epoch != last.Epoch {
			follows = e.Seq == 1 && e.PrevEpoch == last.Epoch && e.PrevSeq == last.Seq
		}
		if !follows {
			return fmt.Errorf("%v of epoch %s follows #%d of epoch %s", e, e.Epoch, last.Seq, last.Epoch)
		}
		last = e
	}
	return nil
}

func (r *resumption) beforeIsThePreviousAfter() error {
	c := r.newConsumer()
	for _, e := range r.all() {
		held := c.items[e.Subject]
		if !e.isNotice() && c.knows(e.Subject) && !sameJSON(e.Data.Before, held) {
			return fmt.Errorf("%v has the before %s, and the consumer holds %s", e, e.Data.Before, orNull(held))
		}
		c.take(e)
	}
	return nil
}

func (r *resumption) consumerConverges() error {
	c := r.newConsumer()
	for _, e := range r.all() {
		c.take(e)
	}
	want := r.inScope(r.archive.Final)
	subjects := slices.Concat(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(c.items)))
	for _, subject := range subjects {
		if c.knows(subject) && !sameJSON(c.items[subject], want[subject]) {
			return fmt.Errorf("it holds %s as %s, and the server, within the scope, as %s", subject, orNull(c.items[subject]), orNull(want[subject]))
		}
	}
	return nil
}

func (r *resumption) everyRecordIsTold() error {
	if r.route.Streams != "" {
		return nil // during a loss it leaves out what it cannot place
	}
	told := map[recordID]bool{}
	for _, e := range r.all() {
		if e.Data.Cause == "record" {
			told[e.Data.Record] = true
		}
	}
	resynced := slices.ContainsFunc(r.later, seenEvent.isResync)
	for offset, e := range r.feed {
		// A record of an unknown kind has no subject, and gives only a gap.
		isRecord := strings.HasPrefix(e.Type, "iggy.metadata.change.") && e.Subject != ""
		if !isRecord || e.Source != ownSource || told[e.Data.recordID] {
			continue
		}
		inHand := offset == r.from.Offset && r.from.InHand
		if offset <= r.from.Offset && !inHand {
			continue // it was the release's to tell
		}
		// A listing shows what a record made, but no trace of what it deleted.
		if inHand && resynced && !deletes(e.Data.Kind) {
			continue
		}
		return fmt.Errorf("no event came for the %s of %s, op %d at offset %d", e.Data.Kind, e.Subject, e.Data.Op, offset)
	}
	return nil
}

func deletes(kind string) bool {
	return strings.HasSuffix(kind, "_deleted") || kind == "consumer_group_member_left" || kind == "session_closed"
}

func (r *resumption) noRecordIsToldTwice() error {
	told := map[recordID]seenEvent{}
	for _, e := range r.all() {
		if e.Data.Cause != "record" {
			continue
		}
		if first, repeat := told[e.Data.Record]; repeat {
			return fmt.Errorf("%v tells the record of %v again", e, first)
		}
		told[e.Data.Record] = e
	}
	return nil
}

// gapComesFirst is weaker for a route from latest, which sends no synced to show that a gap is mended.
func (r *resumption) gapComesFirst() error {
	unmended := false
	for i, e := range r.all() {
		isNew := i >= len(r.earlier)
		switch {
		case e.Type == typeGap:
			unmended = true
		case e.Type == typeSynced:
			unmended = false
		case isNew && !e.Data.Exact && !unmended:
			return fmt.Errorf("%v follows no unmended gap", e)
		}
	}
	return nil
}

func (r *resumption) calmNeedsNoResync() error {
	if r.from.Offset >= r.archive.Calm {
		return nil
	}
	if i := slices.IndexFunc(r.later, seenEvent.isResync); i >= 0 {
		return fmt.Errorf("%v came, though nothing was amiss at the checkpoint", r.later[i])
	}
	return nil
}

func (r *resumption) latestListsNothing() error {
	if !r.route.Latest {
		return nil
	}
	for _, e := range r.later {
		if e.Type == typeSynced || e.Data.Cause == "initial" {
			return fmt.Errorf("%v came", e)
		}
	}
	return nil
}

// inScope returns the items of a state that the route selects.
func (r *resumption) inScope(state map[string]json.RawMessage) map[string]json.RawMessage {
	selected := map[string]json.RawMessage{}
	for subject, item := range state {
		if r.route.Streams == "" || r.selectsStreamOf(subject, state) {
			selected[subject] = item
		}
	}
	return selected
}

func (r *resumption) selectsStreamOf(subject string, state map[string]json.RawMessage) bool {
	parts := strings.Split(subject, "/")
	if parts[0] != "streams" {
		return false
	}
	var stream struct{ Name string }
	_ = json.Unmarshal(state["streams/"+parts[1]], &stream) // a server holds no orphan
	matches, _ := path.Match(r.route.Streams, stream.Name)  // the archived patterns are well formed
	return matches
}

// A consumer only sets and deletes each subject.
type consumer struct {
	items map[string]json.RawMessage
	// unlisted means that no listing follows a resync, so that it then knows only what it is told afterwards.
	unlisted bool
	resynced bool
}

func (r *resumption) newConsumer() *consumer {
	if r.route.Latest {
		// It is given the state at the route's start, which the route does not send.
		return &consumer{items: r.inScope(r.archive.First), unlisted: true}
	}
	return &consumer{items: map[string]json.RawMessage{}}
}

func (c *consumer) take(e seenEvent) {
	switch {
	case e.isResync():
		clear(c.items)
		c.resynced = true
	case !e.isNotice():
		c.items[e.Subject] = e.Data.After // null for a delete
	}
}

func (c *consumer) knows(subject string) bool {
	if c.unlisted && c.resynced {
		_, told := c.items[subject]
		return told
	}
	return true
}

func orNull(value json.RawMessage) json.RawMessage {
	if value == nil {
		return json.RawMessage("null")
	}
	return value
}

func sameJSON(a, b json.RawMessage) bool {
	a = orNull(a)
	b = orNull(b)
	return bytes.Equal(a, b) || reflect.DeepEqual(decodeValue(a), decodeValue(b))
}

func decodeValue(raw json.RawMessage) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // it was part of a document that was decoded
	return value
}
