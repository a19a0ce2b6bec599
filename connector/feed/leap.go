package feed

import (
	"context"
	"iter"

	"iggybridge/connector/event"
)

// A leap lets a search begin its walk back at a cut in the middle of the feed.
//
// It guesses the cut from single events, any of which may be foreign or
// published again. So it takes a cut only if the runs before it bear the guess
// out. A stray event can then cost reads, but cannot change the answer.
type leap struct {
	// isPast says whether an event seems to lie past what is sought. It is not asked about items.
	isPast func(Stored) bool
	// confirms says whether the last run before a cut shows that nothing after the cut matters.
	confirms func(run) bool
}

// leapBack returns the first cut below high that it can confirm, or else high.
func (f *finder) leapBack(ctx context.Context, high int64, l leap) (int64, error) {
	guess, err := f.bisect(ctx, f.floor, high, l.isPast)
	if err != nil || !guess.exists() {
		return high, err
	}
	return f.confirmedCut(ctx, guess.Offset+1, high, l.confirms)
}

// confirmedCut returns a cut from a guess on whose last run confirms it, or else high.
func (f *finder) confirmedCut(ctx context.Context, guess, high int64, confirms func(run) bool) (int64, error) {
	for cut := range widening(guess, high) {
		last, err := f.lastRun(ctx, cut)
		if err != nil || last.first.exists() && confirms(last) {
			return cut, err
		}
	}
	return high, nil
}

// widening yields offsets from one up to another, which is left out, ever further apart.
func widening(from, to int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for stride := int64(glance); from < to; stride *= 4 {
			if !yield(from) {
				return
			}
			from += stride
		}
	}
}

func (f *finder) lastRun(ctx context.Context, cut int64) (run, error) {
	for r, err := range f.runs(ctx, cut) {
		return r, err
	}
	return run{}, nil
}

// bisect returns the first event of a range that isPast, if all later ones are too.
// An item has no op, so its start marker is judged in its place.
func (f *finder) bisect(ctx context.Context, low, high int64, isPast func(Stored) bool) (found Stored, err error) {
	for low < high {
		middle := low + (high-low)/2
		probe, err := f.first(ctx, middle, high)
		if err != nil {
			return Stored{}, err
		}
		judged := probe
		if probe.Kind() == event.KindItem {
			judged, err = f.opener(ctx, probe.Epoch, probe.Offset, probe.predecessors())
			if err != nil {
				return Stored{}, err
			}
		}
		switch {
		case !probe.exists():
			high = middle
		case judged.exists() && isPast(judged):
			found = judged
			high = min(middle, judged.Offset)
		default:
			low = probe.Offset + 1
		}
	}
	return found, nil
}

// maxHops is how often [finder.opener] goes back by an event's seq, before it takes the distance for unknown.
const maxHops = 4

// opener returns the first event of an epoch that has so many events just below an offset, or none if it is not found.
func (f *finder) opener(ctx context.Context, epoch string, below, events int64) (Stored, error) {
	for range maxHops {
		e, err := f.first(ctx, max(below-events, f.floor), below)
		if err != nil {
			return Stored{}, err
		}
		if !e.exists() {
			events *= 2 // those offsets hold the broker's own records
			continue
		}
		if e.Epoch != epoch {
			break
		}
		if e.Seq == 1 {
			return e, nil
		}
		below = e.Offset
		events = e.predecessors()
	}

	sameEpoch := tailSearch{finder: f, floor: f.floor, inTail: func(e Stored) bool { return e.Epoch == epoch && e.Count() > 0 }}
	_, first, err := sameEpoch.from(ctx, Stored{Offset: below})
	if err != nil || first.Seq != 1 {
		return Stored{}, err
	}
	return first, nil
}
