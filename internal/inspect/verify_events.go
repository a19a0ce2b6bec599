package inspect

import (
	"context"
	"errors"
	"fmt"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/consumer"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
)

// A feed is what a consumer makes of an events sink.
type feed struct {
	mirror   consumer.Mirror
	sequence event.Sequence
	verdict  verdict

	at position
	// whole is the state at at.op. The mirror's own may be in the middle of a later op.
	whole consumer.View
	// staging names the last event of a snapshot that has not ended.
	staging string
}

func feedCheck(scan Scan) check {
	return func(ctx context.Context, s *server) (verdict, error) {
		var f feed
		if err := scan(ctx, false, f.visit); err != nil {
			return verdict{}, err
		}
		f.judge(ctx, s)
		return f.verdict, nil
	}
}

func (f *feed) visit(m connector.Message) error {
	e, err := consumer.Decode(m.Body)
	isEvent := err == nil || errors.Is(err, consumer.ErrNotUnderstood)
	if !isEvent || e.OfRoute() || f.sequence.Place(&e.Event) == event.Foreign {
		f.verdict.addf("foreign message: %s", printable(m.Body))
		return nil
	}
	before := f.mirror.View()
	_ = f.mirror.Apply(m.Body) // its view keeps the error
	after := f.mirror.View()

	switch place := f.sequence.Observe(&e.Event); {
	case place == event.Repeat:
		return nil
	case place == event.AfterGap && !announcesLoss(e):
		f.verdict.addf("gap: events are missing before event %.80q of epoch %.80q", e.ID, e.Epoch)
	}
	if f.staging = ""; e.Started != nil || e.Item != nil {
		f.staging = e.ID
	}
	switch {
	case !after.Current():
	case e.Completed != nil, e.Heartbeat != nil:
		f.whole, f.at = after, position{logID: after.LogID(), groups: after.Groups(), op: after.Op()}
	case e.Record != nil:
		if after.Op() > before.Op() || !before.Current() {
			f.whole, f.at = before, position{logID: after.LogID(), groups: after.Groups(), op: after.Op() - 1}
		}
		h := e.Record.Head()
		f.at.tail = progress.Mark{Op: h.Op, Ordinal: h.Ordinal, Checksum: h.Checksum}
	}
	return nil
}

func announcesLoss(e consumer.Event) bool {
	opening, _ := e.Opening()
	return opening.Lost != 0 || e.Started != nil && len(e.Started.Lost) > 0
}

func (f *feed) judge(ctx context.Context, s *server) {
	v, view := &f.verdict, f.mirror.View()
	if err := view.Err(); errors.Is(err, consumer.ErrNoSnapshot) {
		v.addf("no snapshot: a consumer would be waiting for the next rebuild, which POST /rebuild asks for")
	} else if err != nil {
		v.addf("stopped: a consumer would be waiting for the next rebuild: %s", printable([]byte(err.Error())))
	} else if s.meet(ctx, f.at, v) {
		if f.at.op == v.op {
			view = f.whole
		}
		state := mirror.New(iggy.Known)
		for item := range view.Raw() {
			state.Set(item.Group, item.Subject, item.Raw)
		}
		v.entities = state.Len()
		v.addChanges(s.differences(state, view.Groups()))
		return
	}
	if f.staging != "" {
		v.catchingUp = fmt.Sprint(v.catchingUp, f.staging)
	}
}
