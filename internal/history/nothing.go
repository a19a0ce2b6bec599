package history

import (
	"context"
	"regexp"
	"slices"

	"iggybridge/connector/entity"
	"iggybridge/connector/iggy"
)

// noteSelection names the window of a list of changes, and what the feed cannot speak for in it.
func (f Feed) noteSelection(s Selection, cover *recorder) extent {
	gaps := slices.DeleteFunc(cover.gaps(s.Scope.Carried()), func(gap Gap) bool { return !cover.touches(gap, s.window()) })
	return f.noteWindow(s.window(), gaps, cover)
}

// noteUnknownNames notes each name of a selection that nothing had, and reports whether there was one.
func (f Feed) noteUnknownNames(s Selection, names *census) (noted bool) {
	for _, wanted := range s.lookups() {
		wanted.during = s.window()
		if _, err := names.find(wanted); err != nil {
			noted = true
			f.note("Check the name: %v.", err)
		}
	}
	return noted
}

// noteNothing says why a list holds no change. That nothing happened, it says only where the feed can back it.
func (f Feed) noteNothing(s Selection, names *census, reach extent) {
	namesAreUnknown := f.noteUnknownNames(s, names)
	switch {
	case namesAreUnknown:
		return
	case reach == wholeWindow:
		f.note("No change matches.")
	case reach == upToLastSign:
		f.note("No change matches up to that sign.")
	default:
		f.note("The feed holds no such change, but it cannot speak for all of that time.")
	}
}

// WhyNothing returns the notes that [Feed.Log] would give if it found no change.
// Actor and stream are further names that were looked for, or empty.
func (f Feed) WhyNothing(ctx context.Context, s Selection, actor, stream string) (notes []string, err error) {
	pinned, err := f.pin(ctx)
	if err != nil {
		return nil, err
	}
	names, cover, err := f.takeCensus(ctx, pinned, s.window())
	if err != nil {
		return nil, err
	}
	if actor != "" {
		s.compared = append(slices.Clip(s.compared), lookup{group: iggy.Users, name: actor})
	}
	if stream != "" {
		s.compared = append(slices.Clip(s.compared), streamLookup(stream))
	}
	f.Note = func(text string) { notes = append(notes, text) }
	f.noteNothing(s, names, f.noteSelection(s, cover))
	return notes, nil
}

// lookups lists the names on which a selection depends, but for that of its user.
func (s Selection) lookups() []lookup {
	list := slices.Clone(s.compared)
	for _, pattern := range s.Scope.Streams {
		list = append(list, streamLookup(pattern))
	}
	return list
}

func streamLookup(pattern string) lookup {
	return lookup{group: iggy.Streams, name: pattern, matches: entity.Scope{Streams: []string{pattern}}.HasStream}
}

// comparedName finds the plainest comparisons with a name. It only serves a hint, so it need not find all.
var comparedName = regexp.MustCompile(`\b(actor\.username|names\.(?:user|stream|topic))\s*==\s*(?:"([^"\\]+)"|'([^'\\]+)')`)

var groupOfField = map[string]iggy.Groups{
	"actor.username": iggy.Users, "names.user": iggy.Users, "names.stream": iggy.Streams, "names.topic": iggy.Topics,
}

func namesComparedIn(expression string) (list []lookup) {
	for _, match := range comparedName.FindAllStringSubmatch(expression, -1) {
		if name := match[2] + match[3]; name != "?" { // which stands for an actor that a loss hides
			list = append(list, lookup{group: groupOfField[match[1]], name: name})
		}
	}
	return list
}
