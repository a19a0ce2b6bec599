package inspect

import (
	"context"
	"fmt"
	"io"
	"slices"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/consumer"
	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
	"iggybridge/internal/base/rawjson"
)

// A Route is what [VerifyRoute] must know of one.
type Route struct {
	Scan Scan
	// Checkpoint tells how far it has come, which its events do not show.
	Checkpoint func(context.Context) (checkpoint.Checkpoint, error)
	Scope      entity.Scope
	// Filtered means that it has a WHERE, so that its events add up to no state.
	Filtered bool
}

// VerifyRoute sets and deletes each subject as a route's consumer would, and
// compares the result with the server at the same op. If the destination does
// not hold the route's initial events, it compares only the entities that it names.
func VerifyRoute(ctx context.Context, route Route, source connector.Source, out io.Writer) (differences int, err error) {
	if route.Filtered {
		if _, err := fmt.Fprintln(out, "it has a WHERE, so only the order of its events and how far it has come are checked"); err != nil {
			return 0, err
		}
	}
	return verifier{source, iggy.Known, route.check, defaultPatience}.run(ctx, out)
}

// routed is what a consumer makes of a route's events, up to its checkpoint.
type routed struct {
	Route
	saved    checkpoint.Checkpoint
	sequence consumer.Sequence
	verdict  verdict

	held *mirror.State
	// named holds each subject that an event has had. It is nil once the whole state is known.
	named map[string]bool
	// begun and ended tell whether there was an event, and whether the checkpoint's last was one.
	begun, ended bool
}

func (r Route) check(ctx context.Context, s *server) (verdict, error) {
	saved, err := r.Checkpoint(ctx)
	if err != nil {
		return verdict{}, err
	}
	c := routed{Route: r, saved: saved, held: mirror.New(iggy.Known), named: map[string]bool{}}
	if err := r.Scan(ctx, false, c.visit); err != nil {
		return verdict{}, err
	}
	v, at := &c.verdict, saved.Route
	switch {
	case !at.Placed():
		v.addf("not started: the route has no place in the feed yet")
	case at.Partial, at.Listing != "", at.Resync != "":
		v.addf("syncing: the route is in the middle of op %d", at.Op)
		v.catchingUp = fmt.Sprint(saved.Feed)
	case c.begun && !c.ended && saved.Feed.Seq > 0:
		v.addf("gap: the destination lacks event %d of epoch %.80q, which the checkpoint counts", saved.Feed.Seq, saved.Feed.Epoch)
	case s.meet(ctx, position{logID: at.LogID, groups: r.Scope.Carried(), op: at.Op}, v) && !r.Filtered:
		c.compare(s.snapshot.State)
	}
	return c.verdict, nil
}

func (c *routed) visit(m connector.Message) error {
	e, err := consumer.Decode(m.Body)
	if err != nil || e.Entity == nil && e.Gap == nil && e.Synced == nil {
		c.verdict.addf("foreign message: %s", printable(m.Body))
		return nil
	}
	place := c.sequence.Observe(e)
	if c.ended || place == consumer.Repeat {
		return nil
	}
	resync := e.Gap != nil && e.Gap.Resync
	if place == consumer.AfterGap && !resync {
		c.verdict.addf("gap: events are missing before event %.80q of epoch %.80q", e.ID, e.Epoch)
	}
	if resync || !c.begun && e.Seq == 1 && e.PrevEpoch == "" {
		if c.held, c.named = mirror.New(iggy.Known), nil; c.saved.Route.Latest {
			c.named = map[string]bool{}
		}
	}
	c.begun, c.ended = true, e.Epoch == c.saved.Feed.Epoch && e.Seq == c.saved.Feed.Seq
	if e.Entity != nil && !c.Filtered {
		c.apply(e.Event, &e.Entity.Change)
	}
	return nil
}

func (c *routed) apply(e event.Event, change *entity.Change) {
	group := iggy.GroupNamed(change.Group)
	if group == 0 {
		return // of a newer bridge
	}
	hasBefore := !slices.Contains(change.Omitted, "before")
	if hasBefore && c.knows(e.Subject) && !rawjson.Equal(change.Before, c.held.Get(group, e.Subject)) {
		c.verdict.addf("broken chain: the before of event %.80q is not the last after of %s", e.ID, printable([]byte(e.Subject)))
	}
	if c.held.Set(group, e.Subject, change.After); c.named != nil {
		c.named[e.Subject] = true
	}
}

func (c *routed) knows(subject string) bool { return c.named == nil || c.named[subject] }

func (c *routed) compare(server *mirror.State) {
	wanted := mirror.New(iggy.Known)
	for item := range server.Items(c.Scope.Carried(), "") {
		if c.knows(item.Subject) && c.Scope.HasStream(entity.NamesOf(server, item).Stream) {
			wanted.Set(item.Group, item.Subject, item.Raw)
		}
	}
	c.verdict.entities = c.held.Len()
	for change := range mirror.Diff(c.held, wanted) {
		c.verdict.addChanges([]mirror.Change{change})
	}
}

// TailRoute prints a route's summaries from its start, one a line, until ctx ends. It leaves out repeats.
func TailRoute(ctx context.Context, scan Scan, out io.Writer) error {
	var sequence consumer.Sequence
	return tail(ctx, scan, out, func(m connector.Message) string {
		envelope, err := event.Decode(m.Body)
		e, _ := entity.Parse(envelope) // after an error it holds nothing
		if err != nil || e.Change == nil && e.Gap == nil && e.Synced == nil {
			return "foreign message: " + printable(m.Body)
		}
		place := sequence.Observe(consumer.Event{Event: envelope})
		if place == consumer.Repeat {
			return ""
		}
		return dated(envelope, place, printable([]byte(e.Summary())))
	})
}
