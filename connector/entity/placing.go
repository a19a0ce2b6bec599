package entity

import (
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
)

// canPlace reports whether it is certain on which side of [Scope.Streams] a
// record lies. Its ids do not tell: a loss can hide a rename, and after a
// restore another team's stream can have the same id and the same op of creation.
func (f *Fold) canPlace(r iggy.Record) bool {
	group := groupOf(r)
	switch {
	case !f.scope.byName(), !inStreams.Has(group):
		return true
	case f.known.isSureOfName(iggy.Streams, mirror.Ancestor(r.Subject, 1)):
		return true
	}
	return group == iggy.Streams && f.scope.HasStream(nameOf(r.Raw))
}

// entersScope reports whether a record shows a stream within the scope that was not known to be.
func (f *Fold) entersScope(r iggy.Record) bool {
	return groupOf(r) == iggy.Streams && !f.scope.showsStreamOf(f.state, r.Subject) && f.scope.HasStream(nameOf(r.Raw))
}

// dropUnsureParts forgets what a stream may have held only on the other side of the scope. No event has told of it.
func (f *Fold) dropUnsureParts(stream string) {
	streamIsSure := f.state.Get(iggy.Streams, stream) != nil && f.known.isSureOfName(iggy.Streams, stream)
	for _, part := range removals(f.subtree(iggy.Streams, stream)) {
		isSure := streamIsSure && (part.Group == iggy.Streams || f.known.exact.Has(part.Group))
		if !isSure {
			f.set(part)
		}
	}
}

func (f *Fold) renameOutOfScope(r iggy.Record, changes []mirror.Change) {
	rename := Change{Cause: CauseScope, Actor: f.actorOf(r)}
	for _, gone := range removals(f.subtree(iggy.Streams, r.Subject)) {
		f.tellOf("", rename, gone)
	}
	f.setAll(changes)
}

func (f *Fold) renameIntoScope(r iggy.Record, changes []mirror.Change) {
	rename := Change{Cause: CauseScope, Actor: f.actorOf(r)}
	f.setAll(changes)
	f.known.confirm(r) // or else the summaries would give its name on the other side
	for _, item := range f.subtree(iggy.Streams, r.Subject) {
		f.tellOf("", rename, mirror.Change{Group: item.Group, Subject: item.Subject, After: item.Raw})
	}
}
