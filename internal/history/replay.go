package history

import (
	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/iggy"
)

// A replay folds a part of the feed, and records which times it can speak for.
type replay struct {
	fold  *entity.Fold
	cover *recorder
	// source is the feed's own, or empty if no snapshot has said.
	source string

	maxItems int
	// stagedItems counts those of the last snapshot that has started.
	stagedItems int
}

func (f Feed) newReplay(scope entity.Scope, source string) *replay {
	fold := entity.NewFold(scope)
	return &replay{fold: fold, cover: newRecorder(fold, f.zone()), source: source, maxItems: f.MaxItems}
}

// ignores reports whether e is foreign or a repeat, so that its time and its op mean nothing.
func (r *replay) ignores(e *feed.Stored) bool {
	wouldMislead := !r.fold.HasBase() && r.source != "" && e.Source != r.source
	return wouldMislead || r.fold.Place(&e.Event).Ignored()
}

// followsOn reports whether e is the next event of the running epoch.
func (r *replay) followsOn(e *feed.Stored) bool {
	return e.Seq > 1 && r.fold.Place(&e.Event) == event.InOrder
}

// apply takes an event that is not to be ignored. Emit may be nil.
func (r *replay) apply(e *feed.Stored, emit func(*entity.Event) error) error {
	kind := e.Kind()
	switch {
	case !r.fold.HasBase() && kind != event.KindChange:
		emit = nil // the state at the start is no change
	case kind == event.KindCompleted && emit != nil:
		emit = r.mendingFirst(e, emit)
	}
	inOrder := r.followsOn(e)
	err := r.fold.Apply(e.Event, emit)
	r.cover.take(e, inOrder)

	switch kind {
	case event.KindStarted:
		r.stagedItems = 0
	case event.KindItem:
		r.stagedItems++
	}
	if r.tooLarge() {
		return ErrTooLarge
	}
	return err
}

// mendingFirst brings the coverage up to date before a snapshot tells what differs, so that emit can date that.
func (r *replay) mendingFirst(completed *feed.Stored, emit func(*entity.Event) error) func(*entity.Event) error {
	return func(told *entity.Event) error {
		r.cover.takeBase(completed)
		isWhole := r.fold.Base() == completed.Epoch
		if isWhole && told.Gap != nil && !told.Gap.Resync {
			r.cover.takeUnannounced(completed, iggy.GroupsNamed(told.Gap.Lost))
		}
		return emit(told)
	}
}

func (r *replay) tooLarge() bool {
	return r.maxItems > 0 && max(r.stagedItems, r.fold.State().Len()) > r.maxItems
}
