package feed

import (
	"context"
	"errors"
	"fmt"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/signature"
)

// An UntrustedError is an event whose signature does not hold.
type UntrustedError struct {
	// Event is what it claims to be.
	Event event.Event
	// Offset is set by [Strict].
	Offset int64
	Why    error
}

func (e *UntrustedError) Error() string {
	return fmt.Sprintf("%s cannot be trusted: %v", Name(&e.Event), e.Why)
}

func (e *UntrustedError) Unwrap() error { return e.Why }

// Name says which event is meant. It is safe to print, whoever wrote the event.
func Name(e *event.Event) string {
	if e.Kind() == event.KindHeartbeat {
		return fmt.Sprintf("heartbeat %.80q (epoch %.80q)", e.ID, e.Epoch)
	}
	return fmt.Sprintf("event %.80q (epoch %.80q, seq %d)", e.ID, e.Epoch, e.Seq)
}

// Strict returns a feed whose reads fail with an [*UntrustedError] at an event that does not pass the check.
//
// [Newest], [AtOffset], [AtOp] and [AtTime] then search only what follows such an event, so a feed that
// was once unsigned can still be asked about later times. If they find no snapshot there, they return the error.
func Strict(feed connector.FeedReader, check Check) connector.FeedReader {
	if check == nil {
		return feed
	}
	return strictFeed{feed, check}
}

type strictFeed struct {
	connector.FeedReader
	check Check
}

func (f strictFeed) ReadFeed(ctx context.Context, from, to int64, visit func(int64, []byte) error) error {
	judge := func(offset int64, message []byte, distrust error) error {
		if distrust == nil {
			return visit(offset, message)
		}
		e, err := event.Decode(message)
		if err != nil {
			return nil // no reader takes it for an event, and if it was one, it leaves a hole
		}
		if e.OfRoute() && errors.Is(distrust, signature.ErrUnsigned) {
			return visit(offset, message) // those are never signed, and never folded
		}
		return &UntrustedError{Event: e, Offset: offset, Why: distrust}
	}
	if to == connector.Follow { // no event may wait for others, which may never come
		return f.FeedReader.ReadFeed(ctx, from, to, func(offset int64, message []byte) error {
			return judge(offset, message, f.check(message))
		})
	}
	read := func(take func(int64, []byte) error) error { return f.FeedReader.ReadFeed(ctx, from, to, take) }
	return CheckEach(f.check, read, judge)
}

// searchTrusted runs a search for the last snapshot before some place. What lies before
// that snapshot cannot change the result, so it begins again after each untrusted event that it meets.
func searchTrusted(ctx context.Context, feed connector.FeedReader, search func(*finder) (Snapshot, error)) (Snapshot, error) {
	f, err := newFinder(ctx, feed)
	if err != nil {
		return Snapshot{}, err
	}
	for {
		found, err := search(f)
		if errors.Is(err, ErrNone) && f.untrusted != nil {
			return Snapshot{}, f.untrusted
		}
		if err == nil {
			return found, nil
		}
		if err := f.passUntrusted(ctx, err); err != nil {
			return found, err
		}
	}
}

// passUntrusted raises the floor past the event that a read has failed at, and past
// the untrusted ones that follow it. It returns any other failure as it is.
func (f *finder) passUntrusted(ctx context.Context, failure error) error {
	untrusted, ok := errors.AsType[*UntrustedError](failure)
	if !ok {
		return failure
	}
	f.untrusted = untrusted
	f.floor = untrusted.Offset + 1

	// There may be millions, so it strides ever further, and then bisects.
	high := f.end
	for stride := int64(1); f.floor < high; stride = min(2*stride, high) {
		probe := f.floor + min(stride-1, (high-f.floor)/2)
		_, err := f.first(ctx, probe, high)
		next, isUntrusted := errors.AsType[*UntrustedError](err)
		switch {
		case isUntrusted:
			f.floor = next.Offset + 1
		case err != nil:
			return err
		default:
			high = probe
		}
	}
	return nil
}
