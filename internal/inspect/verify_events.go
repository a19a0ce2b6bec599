package inspect

import (
	"context"
	"errors"
	"io"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/consumer"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
)

// VerifyEvents folds a feed and compares the result with the server at the same
// op. It prints each difference and counts them. A feed that is stale, has no
// snapshot, or has a gap that no marker announces, counts as different. So does a
// change that is not byte for byte the record which the server still holds.
func VerifyEvents(ctx context.Context, scan Scan, source connector.Source, out io.Writer) (differences int, err error) {
	v := verifier{source: source, groups: iggy.Known, check: feedCheck(scan), patience: defaultPatience}
	return v.run(ctx, out)
}

func feedCheck(scan Scan) check {
	return func(ctx context.Context, s *server) (verdict, error) {
		c := newFeedConsumer(s)
		if err := scan.toEnd(ctx, c.visit); err != nil {
			return verdict{}, err
		}
		c.judge(ctx, s)
		return c.verdict, nil
	}
}

// A feedConsumer mirrors a feed, and notes what is wrong with it.
type feedConsumer struct {
	mirror   consumer.Mirror
	sequence event.Sequence
	changes  *changeComparison
	verdict  verdict

	at position
	// whole is the state at at.op. The mirror's own may be in the middle of a later op.
	whole consumer.View
	// unfinishedSnapshot is the id of the last event, if that is inside a snapshot.
	unfinishedSnapshot string
}

func newFeedConsumer(s *server) *feedConsumer {
	return &feedConsumer{changes: newChangeComparison(s.held)}
}

func (c *feedConsumer) visit(m connector.Message) error {
	e, err := consumer.Decode(m.Body)
	isEvent := err == nil || errors.Is(err, consumer.ErrNotUnderstood)
	if !isEvent || e.OfRoute() || c.sequence.Place(&e.Event) == event.Foreign {
		c.verdict.addForeign(m.Body)
		return nil
	}
	before := c.mirror.View()
	_ = c.mirror.Apply(m.Body) // its view keeps the error
	after := c.mirror.View()

	place := c.sequence.Observe(&e.Event)
	c.changes.take(e, place, after)
	if place == event.Repeat {
		return nil
	}
	if place == event.AfterGap && !announcesLoss(e) {
		c.verdict.addGapBefore(e.ID, e.Epoch)
	}
	c.unfinishedSnapshot = ""
	if e.Started != nil || e.Item != nil {
		c.unfinishedSnapshot = e.ID
	}
	if after.Current() {
		c.advance(e, before, after)
	}
	return nil
}

// advance moves the position on, given the mirror's views before and after e.
func (c *feedConsumer) advance(e consumer.Event, before, after consumer.View) {
	switch {
	case e.Completed != nil, e.Heartbeat != nil:
		c.whole = after
		c.at = position{logID: after.LogID(), groups: after.Groups(), op: after.Op()}
	case e.Record != nil:
		// More records of this op may follow, so only the ops before it are known to be whole.
		beginsOp := after.Op() > before.Op() || !before.Current()
		if beginsOp {
			c.whole = before
			c.at = position{logID: after.LogID(), groups: after.Groups(), op: after.Op() - 1}
		}
		head := e.Record.Head()
		c.at.tail = progress.Mark{Op: head.Op, Ordinal: head.Ordinal, Checksum: head.Checksum}
	}
}

func announcesLoss(e consumer.Event) bool {
	opening, _ := e.Opening()
	snapshotTellsOfLoss := e.Started != nil && len(e.Started.Lost) > 0
	return opening.Lost != 0 || snapshotTellsOfLoss
}

// judge completes the verdict, once the feed has been read.
func (c *feedConsumer) judge(ctx context.Context, s *server) {
	err := c.mirror.View().Err()
	switch {
	case errors.Is(err, consumer.ErrNoSnapshot):
		c.verdict.addf("no snapshot: a consumer would be waiting for the next rebuild, which POST /rebuild asks for")
	case err != nil:
		c.verdict.addf("stopped: a consumer would be waiting for the next rebuild: %s", printable([]byte(err.Error())))
	default:
		met := s.meet(ctx, c.at, &c.verdict)
		if met {
			c.compare(s)
			return
		}
	}
	c.verdict.progress += c.unfinishedSnapshot
}

func (c *feedConsumer) compare(s *server) {
	view := c.mirror.View()
	if c.at.op == c.verdict.op {
		view = c.whole
	}
	state := mirror.New(iggy.Known)
	for item := range view.Raw() {
		state.Set(item.Group, item.Subject, item.Raw)
	}
	c.verdict.entities = state.Len()
	c.verdict.addChanges(s.differences(state, view.Groups()))
	c.changes.judge(c.at.op, &c.verdict)
}
