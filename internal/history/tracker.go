package history

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
)

// A tracker follows who can do what through a replay. It looks after each whole op, and only at what that touched.
type tracker struct {
	replay  *replay
	horizon *horizon
	since   time.Time
	chosen  choice
	needed  iggy.Groups

	// isExact means that the replay is between two gaps, since the event at offset.
	isExact bool
	offset  int64
	// passed means that the window has ended.
	passed bool

	// accounts, streams and open are by the subject of a user or a stream, and hold only chosen ones.
	accounts map[string]account
	streams  map[string]resource
	open     map[string]map[holding]*stretch
	all      []*stretch

	// op is the last, and touched holds the subjects of the users and streams that it has changed.
	op      Point
	touched map[string]bool

	// grantings has, for each user's subject and flag, who set it.
	grantings map[string]map[string]granting
}

type granting struct {
	by string
	op uint64
}

func (f Feed) newTracker(part *period, chosen choice, needed iggy.Groups) *tracker {
	t := &tracker{replay: f.replayAll(&part.reading), horizon: &part.horizon, since: part.window.since, chosen: chosen, needed: needed}
	t.forget()
	return t
}

// forget leaves the open stretches without an end, which the gap that follows gives them.
func (t *tracker) forget() {
	t.isExact = false
	t.accounts = map[string]account{}
	t.streams = map[string]resource{}
	t.open = map[string]map[holding]*stretch{}
	t.touched = map[string]bool{}
	t.grantings = map[string]map[string]granting{}
}

func (t *tracker) take(e *feed.Stored) error {
	isChange := e.Kind() == event.KindChange
	opHasEnded := len(t.touched) > 0 && (!isChange || e.Op() != t.op.Op || !t.replay.followsOn(e))
	if opHasEnded {
		if err := t.look(); err != nil {
			return err
		}
	}
	t.passed = t.passed || t.horizon.isLaterChange(e)
	if t.passed {
		return t.replay.apply(e, nil)
	}

	group := iggy.GroupOf(e.Subject)
	var emit func(*entity.Event) error
	if isChange && group == iggy.Users || e.Kind() == event.KindCompleted {
		emit = t.hear
	}
	if err := t.replay.apply(e, emit); err != nil {
		return err
	}

	cover := t.replay.cover
	switch {
	case t.needed&^cover.exact != 0:
		if t.isExact {
			t.forget()
		}
	case !t.isExact:
		return t.begin(e.Offset)
	case isChange && renamable.Has(group):
		t.op = Point{Time: cover.timeOf(e), Op: t.replay.fold.Op()}
		t.touched[mirror.Ancestor(e.Subject, 1)] = true
	}
	return nil
}

// hear learns who granted what, and of a loss that only a snapshot shows.
func (t *tracker) hear(e *entity.Event) error {
	if e.Gap != nil && t.needed.Has(iggy.GroupsNamed(e.Gap.Lost)) {
		t.forget()
	}
	c := e.Change
	if c == nil || !t.isExact || c.Cause != entity.CauseRecord || !c.Exact {
		return nil
	}
	if c.Action != entity.Updated || t.grantings[e.Subject] == nil {
		t.grantings[e.Subject] = map[string]granting{}
	}
	set := granting{op: c.Op}
	if c.Actor != nil {
		set.by = c.Actor.Username
	}
	for _, g := range c.Granted {
		t.grantings[e.Subject][pathOf(g)] = set
	}
	return nil
}

// pathOf returns a flag as [Rights.Via] has it.
func pathOf(g entity.Grant) string {
	switch {
	case g.StreamID == nil:
		return "global." + g.Permission
	case g.TopicID == nil:
		return fmt.Sprint("streams.", *g.StreamID, ".", g.Permission)
	}
	return fmt.Sprint("streams.", *g.StreamID, ".topics.", *g.TopicID, ".", g.Permission)
}

// begin opens a stretch for all that holds after a gap, whose end gives them their start.
func (t *tracker) begin(offset int64) error {
	t.isExact = true
	t.offset = offset
	t.op = Point{}
	for item := range t.replay.fold.State().Items(iggy.Streams|iggy.Users, "") {
		t.touched[item.Subject] = true
	}
	return t.look()
}

// look brings the stretches up to date with all that is touched.
func (t *tracker) look() error {
	defer clear(t.touched)
	var streams []string
	for subject := range t.touched {
		if iggy.GroupOf(subject) == iggy.Streams {
			t.readStream(subject)
			streams = append(streams, subject)
		} else if err := t.readUser(subject); err != nil {
			return err
		}
	}
	for subject, user := range t.accounts {
		switch {
		case t.touched[subject]:
			t.update(subject, t.allRightsOf(user), func(string) bool { return true })
		case len(streams) > 0:
			t.update(subject, t.rightsOf(user, streams), func(stream string) bool { return t.touched[stream] })
		}
	}
	return nil
}

func (t *tracker) readStream(subject string) {
	delete(t.streams, subject)
	item := iggy.Item{Group: iggy.Streams, Subject: subject, Raw: t.replay.fold.State().Get(iggy.Streams, subject)}
	if stream := readResource(item); item.Raw != nil && t.chosen.streams.allows(stream.identity) {
		t.streams[subject] = stream
	}
}

// readUser keeps an empty account for a user who is gone, so that the stretches end.
func (t *tracker) readUser(subject string) (err error) {
	t.accounts[subject] = account{}
	item := t.replay.fold.State().Get(iggy.Users, subject)
	if item != nil && t.chosen.users.allows(identityOf(iggy.Users, subject, item)) {
		t.accounts[subject], err = readAccount(item)
	}
	return err
}

func (t *tracker) allRightsOf(user account) []Rights {
	if user.Permissions == nil {
		return nil
	}
	list := t.rightsOf(user, slices.Collect(maps.Keys(t.streams)))
	if t.chosen.streams == nil {
		list = append(list, user.onServer()...)
	}
	return list
}

func (t *tracker) rightsOf(user account, streams []string) (list []Rights) {
	state := t.replay.fold.State()
	for _, subject := range streams {
		stream, exists := t.streams[subject]
		switch {
		case !exists:
			continue
		case t.chosen.topics == nil:
			list = append(list, user.onStream(state, stream)...)
			continue
		}
		for wanted := range t.chosen.topics {
			topic := readResource(iggy.Item{Group: iggy.Topics, Subject: wanted.subject, Raw: state.Get(iggy.Topics, wanted.subject)})
			if topic.identity == wanted && mirror.Ancestor(wanted.subject, 1) == subject {
				list = append(list, user.onTopic(stream, topic)...)
			}
		}
	}
	return list
}

// update makes current the rights of a user on the streams that were looked at.
func (t *tracker) update(user string, current []Rights, lookedAt func(stream string) bool) {
	if t.open[user] == nil {
		t.open[user] = map[holding]*stretch{}
	}
	open := t.open[user]
	can := make(map[holding]Abilities, len(current))
	for _, rights := range current {
		can[rights.holding] = rights.Can
	}
	for key, s := range open {
		if lookedAt(key.stream.subject) && can[key] != s.Can {
			s.to = t.op.Time
			delete(open, key)
		}
	}
	for _, rights := range current {
		if s := open[rights.holding]; s != nil {
			s.goOn(rights, t.op.Time, t.since)
			continue
		}
		s := &stretch{Rights: rights, from: t.op.Time, offset: t.offset, grantedBy: t.granterOf(user, rights)}
		open[rights.holding] = s
		t.all = append(t.all, s)
	}
}

// goOn takes the names and flags that s has at a time. Flags that went before the window began are dropped.
func (s *stretch) goOn(rights Rights, at, since time.Time) {
	if at.After(since) {
		added := slices.DeleteFunc(slices.Clone(rights.Via), func(flag string) bool { return slices.Contains(s.Via, flag) })
		rights.Via = slices.Concat(s.Via, added)
	}
	s.Rights = rights
}

// granterOf returns who set the newest flag behind some rights, or "" if the replay has not seen that.
func (t *tracker) granterOf(user string, rights Rights) string {
	var newest granting
	for _, flag := range rights.Via {
		if g := t.grantings[user][flag]; g.op > newest.op {
			newest = g
		}
	}
	return newest.by
}

// finish returns the stretches. Those that touch a gap or the end lack that bound.
func (t *tracker) finish() ([]*stretch, error) {
	err := t.look()
	return t.all, err
}
