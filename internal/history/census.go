package history

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
	"iggybridge/internal/base/quote"
	"iggybridge/internal/base/rawjson"
)

// week is how long before a question's window a name is looked for.
const week = 7 * 24 * time.Hour

// renamable holds the groups whose entities are asked for by name.
const renamable = iggy.Streams | iggy.Topics | iggy.Users

// An identity tells an entity from the others that have had its id, and outlasts its renames.
type identity struct {
	subject string
	// created and createdOp are the digits that Iggy gave.
	created, createdOp string
}

// identityOf takes the item of a stream or a topic, or any item or record that is about a user.
func identityOf(group iggy.Groups, subject string, raw []byte) identity {
	field := func(name string) string { return string(rawjson.Get(raw, name)) }
	switch group {
	case iggy.Streams:
		return identity{subject: subject, created: field("created_at"), createdOp: field("stream_created_op")}
	case iggy.Topics:
		return identity{subject: subject, created: field("created_at"), createdOp: field("topic_created_op")}
	}
	return identity{subject: "users/" + field("user_id"), created: field("user_created_at")}
}

// A tenure is a time in which one entity had one name.
type tenure struct {
	identity
	group iggy.Groups
	name  string
	// stream is that of a topic.
	stream identity
	// from is the earliest time at which it may have begun. ended is zero while it lasts.
	from  time.Time
	ended Point
	// ending says how it ended, or is empty if a loss hides that.
	ending string
	// lastKnown is where that loss began, if the tenure is older.
	lastKnown Point
	// opsAreReused means that the server has begun a new history since it ended.
	opsAreReused bool
}

func (t *tenure) overlaps(w window) bool {
	beganInTime := w.until.IsZero() || !t.from.After(w.until)
	return beganInTime && (!t.ended.exists() || !t.ended.Time.Before(w.since))
}

// describeEnd says when the name was given up.
func (t *tenure) describeEnd() string {
	if t.ending == "" {
		text := fmt.Sprintf("a %s had that name until it was deleted or renamed inside a loss, by %s", Noun(t.group), t.ended)
		if t.lastKnown.exists() {
			text += fmt.Sprintf(", so ask about %s or earlier", t.lastKnown)
		}
		return text
	}
	before := Moment{Op: t.ended.Op - 1}
	if t.opsAreReused {
		before = Moment{Time: t.ended.Time.Add(-time.Microsecond)}
	}
	return fmt.Sprintf("a %s had that name until it was %s at %s, so ask about %s or earlier", Noun(t.group), t.ending, t.ended, before)
}

// A census knows which stream, topic and user had which name when.
type census struct {
	// tenures are in the order in which they began.
	tenures []*tenure
	// current holds those that last, by subject.
	current map[string]*tenure
	// logID is that of the server's history at the last event.
	logID string
}

func newCensus() *census { return &census{current: map[string]*tenure{}} }

// weekBefore returns a window with the week before it.
func weekBefore(w window) window {
	if !w.since.IsZero() {
		w.since = w.since.Add(-week)
	}
	return w
}

// takeCensus reads a window and the week before it.
func (f Feed) takeCensus(ctx context.Context, pinned pinnedFeed, w window) (*census, error) {
	part, err := pinned.periodOf(ctx, weekBefore(w))
	if err != nil {
		return nil, err
	}
	c, r := newCensus(), f.replayAll(&part.reading)
	err = f.replay(ctx, &part.reading, r, func(e *feed.Stored) error {
		if err := r.apply(e, nil); err != nil {
			return err
		}
		c.take(e, r)
		return nil
	})
	return c, err
}

// take is given each event after the replay.
func (c *census) take(e *feed.Stored, r *replay) {
	if logID := r.fold.LogID(); logID != c.logID {
		c.logID = logID
		for _, t := range c.tenures {
			t.opsAreReused = t.ended.exists()
		}
	}
	switch {
	case e.Kind() == event.KindChange:
		c.takeChange(e, r)
	case r.cover.mendedAt == e.Offset:
		c.takeSnapshot(e, r)
	}
}

func (c *census) takeChange(e *feed.Stored, r *replay) {
	group := iggy.GroupOf(e.Subject)
	if !renamable.Has(group) {
		return
	}
	state := r.fold.State()
	now := Point{Time: r.cover.timeOf(e), Op: r.fold.Op()}
	item := iggy.Item{Group: group, Subject: e.Subject, Raw: state.Get(group, e.Subject)}
	isDeleted := strings.HasSuffix(e.Type, "_deleted")
	if group == iggy.Users {
		item.Raw = e.Data // it names the user even where a loss has kept that from the state
	}
	if item.Raw != nil {
		c.see(item, now.Time, now, r.cover.exact.Has(group))
	}
	if !isDeleted {
		return
	}
	c.end(e.Subject, now, "deleted")
	if group != iggy.Streams {
		return
	}
	for subject := range c.current {
		if strings.HasPrefix(subject, e.Subject+"/") {
			c.end(subject, now, "deleted")
		}
	}
}

func (c *census) takeSnapshot(e *feed.Stored, r *replay) {
	state, now := r.fold.State(), r.cover.lastBase
	lossBegan := r.cover.lossAt(e.Offset, renamable).From
	for subject, t := range c.current {
		if !t.from.After(lossBegan.Time) {
			t.lastKnown = lossBegan
		}
		if state.Get(t.group, subject) == nil {
			c.end(subject, now, "")
		}
	}
	const sawChange = false
	for item := range state.Items(renamable, "") {
		c.see(item, lossBegan.Time, now, sawChange)
	}
}

// see notes the name that an entity has now, and has had since from at the earliest.
func (c *census) see(item iggy.Item, from time.Time, now Point, sawChange bool) {
	id, name := identityOf(item.Group, item.Subject, item.Raw), nameIn(item)
	old := c.current[item.Subject]
	if name == "" || old != nil && old.identity == id && old.name == name {
		return
	}
	ending := ""
	if sawChange {
		ending = "renamed to " + quote.Name(name)
	}
	c.end(item.Subject, now, ending)

	t := &tenure{identity: id, group: item.Group, name: name, from: from}
	if stream := c.current[mirror.Ancestor(item.Subject, 1)]; stream != nil {
		t.stream = stream.identity
	}
	c.current[item.Subject] = t
	c.tenures = append(c.tenures, t)
}

func nameIn(item iggy.Item) string {
	if item.Group == iggy.Users {
		return rawjson.Text(rawjson.Get(item.Raw, "username"))
	}
	return rawjson.Text(rawjson.Get(item.Raw, "name"))
}

func (c *census) end(subject string, at Point, ending string) {
	if t := c.current[subject]; t != nil {
		t.ended = at
		t.ending = ending
		delete(c.current, subject)
	}
}

// A lookup asks who had a name.
type lookup struct {
	group iggy.Groups
	name  string
	// matches, if set, takes the place of comparing names.
	matches func(name string) bool
	// streams, if set, limits topics to those of these streams.
	streams identities
	during  window
}

type identities map[identity]bool

// allows takes a nil set for no limit.
func (set identities) allows(id identity) bool { return set == nil || set[id] }

// find returns all that had a name, or a [*NotFoundError].
func (c *census) find(l lookup) (identities, error) {
	found := identities{}
	missing := &NotFoundError{Noun: Noun(l.group), Name: l.name, inWindow: true}
	var others []string
	namesakes := c.namesakes(l.streams)
	for _, t := range c.tenures {
		if t.group != l.group || !namesakes.allows(t.stream) {
			continue
		}
		inWindow := t.overlaps(l.during)
		if inWindow && !l.streams.allows(t.stream) {
			continue
		}
		hasName := t.name == l.name || l.matches != nil && l.matches(t.name)
		switch {
		case inWindow && hasName:
			found[t.identity] = true
		case inWindow:
			others = append(others, t.name)
		case hasName && t.overlaps(weekBefore(l.during)):
			missing.Earlier = t.describeEnd()
		}
	}
	if len(found) > 0 {
		return found, nil
	}
	missing.Nearest = nearestNames(l.name, others)
	return nil, missing
}

// namesakes returns some streams and all that have shared a name with one, as a stream does that is made again.
func (c *census) namesakes(streams identities) identities {
	if streams == nil {
		return nil
	}
	names := map[string]bool{}
	for _, t := range c.tenures {
		if streams[t.identity] {
			names[t.name] = true
		}
	}
	all := maps.Clone(streams)
	for _, t := range c.tenures {
		if t.group == iggy.Streams && names[t.name] {
			all[t.identity] = true
		}
	}
	return all
}

// lastEnd says when a name was last given up, by a time, or returns "". Stream counts only for a topic.
func (c *census) lastEnd(group iggy.Groups, name string, stream identity, by time.Time) string {
	namesakes := c.namesakes(identities{stream: true})
	for _, t := range slices.Backward(c.tenures) {
		isSame := t.group == group && t.name == name && (group != iggy.Topics || namesakes[t.stream])
		if isSame && t.ended.exists() && !t.ended.Time.After(by) {
			return t.describeEnd()
		}
	}
	return ""
}
