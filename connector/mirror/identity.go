package mirror

import (
	"bytes"
	"iter"
	"slices"

	"iggybridge/connector/iggy"
	"iggybridge/internal/base/rawjson"
)

// identifying holds the fields that no update can change, and so tell apart two
// entities with one subject. Times count, since ops repeat after a restore.
var identifying = map[iggy.Groups][]string{
	iggy.Streams:              {"stream_created_op", "created_at"},
	iggy.Topics:               {"stream_created_op", "topic_created_op", "created_at"},
	iggy.Partitions:           {"stream_created_op", "topic_created_op"},
	iggy.ConsumerGroups:       {"stream_created_op", "topic_created_op", "name"},
	iggy.ConsumerGroupMembers: {"stream_created_op", "topic_created_op", "client_id"},
	iggy.Users:                {"user_created_at"},
	iggy.PersonalAccessTokens: {"user_created_at"},
	iggy.Sessions:             {"user_id", "user_created_at", "session"},
}

// Contradicts reports whether two items or records mean different entities of a
// group, going by the fields that both have. Either may be about a child of that entity.
func Contradicts(group iggy.Groups, a, b []byte) bool {
	return slices.ContainsFunc(identifying[group], func(field string) bool { return Differs(field, a, b) })
}

// Differs reports whether two items or records both have a field, with different values.
func Differs(field string, a, b []byte) bool {
	x, y := rawjson.Get(a, field), rawjson.Get(b, field)
	return x != nil && y != nil && !rawjson.Equal(x, y)
}

// SameEntity reports whether two items with one subject are one entity, perhaps updated. Either may be nil.
func SameEntity(group iggy.Groups, a, b []byte) bool {
	switch {
	case a == nil || b == nil:
		return false
	case bytes.Equal(a, b):
		return true
	case group == iggy.PersonalAccessTokens:
		return rawjson.Equal(a, b) // Iggy never updates a token
	}
	return !Contradicts(group, a, b)
}

// Ancestor returns the first levels of a subject: 1 gives its stream or user, 2
// its topic, and 3 its consumer group. It is empty if there are fewer.
func Ancestor(subject string, levels int) string {
	slashes := 0
	for i := range len(subject) {
		if subject[i] != '/' {
			continue
		}
		slashes++
		if slashes == 2*levels {
			return subject[:i]
		}
	}
	if slashes == 2*levels-1 {
		return subject
	}
	return ""
}

// Succession is like [Diff], but by entities rather than by subjects. One whose
// id now names another is deleted, with all of its children, and the other is created.
func Succession(from, to *State) iter.Seq[Change] {
	gone := map[string]bool{}
	for old := range from.Items(iggy.Known, "") {
		orphaned := gone[Ancestor(old.Subject, 1)] || gone[Ancestor(old.Subject, 2)] || gone[Ancestor(old.Subject, 3)]
		if orphaned || !SameEntity(old.Group, old.Raw, to.Get(old.Group, old.Subject)) {
			gone[old.Subject] = true
		}
	}
	return changesBetween(from, to, func(subject string) bool { return gone[subject] })
}

// Replacement is like [Succession], for the states of two logs, which have no entity in common.
func Replacement(from, to *State) iter.Seq[Change] {
	return changesBetween(from, to, func(string) bool { return true })
}

func changesBetween(from, to *State, isGone func(subject string) bool) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		var deletes []Change
		for old := range from.Items(iggy.Known, "") {
			if isGone(old.Subject) {
				deletes = append(deletes, Change{old.Group, old.Subject, old.Raw, nil})
			}
		}
		for _, c := range slices.Backward(deletes) {
			if !yield(c) {
				return
			}
		}
		for item := range to.Items(iggy.Known, "") {
			var before []byte
			if !isGone(item.Subject) {
				before = from.Get(item.Group, item.Subject)
			}
			if !rawjson.Equal(before, item.Raw) && !yield(Change{item.Group, item.Subject, before, item.Raw}) {
				return
			}
		}
	}
}
