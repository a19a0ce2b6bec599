package inspect

import (
	"context"
	"fmt"
	"io"
	"slices"

	"iggybridge/checkpoint"
	"iggybridge/checkpoint/progress"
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
	v := verifier{source: source, groups: iggy.Known, check: route.check, patience: defaultPatience}
	return v.run(ctx, out)
}

func (r Route) check(ctx context.Context, s *server) (verdict, error) {
	saved, err := r.Checkpoint(ctx)
	if err != nil {
		return verdict{}, err
	}
	c := routeConsumer{route: r, saved: saved, held: mirror.New(iggy.Known), named: map[string]bool{}}
	if err := r.Scan.toEnd(ctx, c.visit); err != nil {
		return verdict{}, err
	}
	c.judge(ctx, s)
	return c.verdict, nil
}

// A routeConsumer applies a route's events up to its checkpoint, and notes what is wrong with them.
type routeConsumer struct {
	route    Route
	saved    checkpoint.Checkpoint
	sequence consumer.Sequence
	verdict  verdict

	held *mirror.State
	// knowsAll means that the events began with the whole state. Otherwise only the named subjects are known.
	knowsAll bool
	named    map[string]bool

	sawEvent bool
	// reachedCheckpoint means that the last event which the checkpoint counts has come.
	reachedCheckpoint bool
}

func (c *routeConsumer) visit(m connector.Message) error {
	e, err := consumer.Decode(m.Body)
	isRouteEvent := e.Entity != nil || e.Gap != nil || e.Synced != nil
	if err != nil || !isRouteEvent {
		c.verdict.addForeign(m.Body)
		return nil
	}
	place := c.sequence.Observe(e)
	if c.reachedCheckpoint || place == consumer.Repeat {
		return nil
	}
	resync := e.Gap != nil && e.Gap.Resync
	if place == consumer.AfterGap && !resync {
		c.verdict.addGapBefore(e.ID, e.Epoch)
	}
	isFirstEver := !c.sawEvent && e.Seq == 1 && e.PrevEpoch == ""
	if resync || isFirstEver {
		c.startOver()
	}
	c.sawEvent = true
	c.reachedCheckpoint = e.Epoch == c.saved.Feed.Epoch && e.Seq == c.saved.Feed.Seq
	if e.Entity != nil && !c.route.Filtered {
		c.apply(e.Event, &e.Entity.Change)
	}
	return nil
}

// startOver is for where a route sends the whole state, unless it started from "latest".
func (c *routeConsumer) startOver() {
	c.held = mirror.New(iggy.Known)
	c.knowsAll = !c.saved.Route.Latest
	clear(c.named)
}

func (c *routeConsumer) apply(e event.Event, change *entity.Change) {
	group := iggy.GroupNamed(change.Group)
	if group == 0 {
		return // of a newer bridge
	}
	beforeIsKnown := c.knows(e.Subject) && !slices.Contains(change.Omitted, "before")
	if beforeIsKnown && !rawjson.Equal(change.Before, c.held.Get(group, e.Subject)) {
		c.verdict.addf("broken chain: the before of event %.80q is not the last after of %s", e.ID, printable([]byte(e.Subject)))
	}
	c.held.Set(group, e.Subject, change.After)
	if !c.knowsAll {
		c.named[e.Subject] = true
	}
}

func (c *routeConsumer) knows(subject string) bool { return c.knowsAll || c.named[subject] }

// judge completes the verdict, once the destination has been read.
func (c *routeConsumer) judge(ctx context.Context, s *server) {
	at := c.saved.Route
	lastSent := c.saved.Feed
	syncing := at.Partial || at.Listing != "" || at.Resync != ""
	lacksLastSent := c.sawEvent && !c.reachedCheckpoint && lastSent.Seq > 0
	switch {
	case !at.Placed():
		c.verdict.addf("not started: the route has no place in the feed yet")
	case syncing:
		c.verdict.addf("syncing: the route is in the middle of op %d", at.Op)
		c.verdict.progress = fmt.Sprint(lastSent)
	case lacksLastSent:
		c.verdict.addf("gap: the destination lacks event %d of epoch %.80q, which the checkpoint counts", lastSent.Seq, lastSent.Epoch)
	default:
		met := s.meet(ctx, c.position(s), &c.verdict)
		if met && !c.route.Filtered {
			c.compare(s.snapshot.State)
		}
	}
}

// position takes the route's op for whole, unless the server has a record after the route's last.
func (c *routeConsumer) position(s *server) position {
	at := c.saved.Route
	reached := position{logID: at.LogID, groups: c.route.Scope.Carried(), op: at.Op}
	var last progress.Mark
	_, err := fmt.Sscanf(at.At.ID, "%d-%d-%s", &last.Op, &last.Ordinal, &last.Checksum)
	endsWithRecord := err == nil && last.Op == at.Op
	if endsWithRecord && last.Before(s.newestOf(reached.groups)) {
		reached.op = at.Op - 1
		reached.tail = last
	}
	return reached
}

func (c *routeConsumer) compare(server *mirror.State) {
	scope := c.route.Scope
	wanted := mirror.New(iggy.Known)
	for item := range server.Items(scope.Carried(), "") {
		if c.knows(item.Subject) && scope.HasStream(entity.NamesOf(server, item).Stream) {
			wanted.Set(item.Group, item.Subject, item.Raw)
		}
	}
	c.verdict.entities = c.held.Len()
	c.verdict.addChanges(slices.Collect(mirror.Diff(c.held, wanted)))
}
