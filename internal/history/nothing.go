package history

import (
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

const (
	nameField = `\b(?P<field>actor\.username|names\.(?:user|stream|topic))\b`
	plainText = `(?:"[^"\\]*"|'[^'\\]*')`
)

var (
	// comparisons find the plainer comparisons with names. They only serve a hint, so they need not find all.
	comparisons = []*regexp.Regexp{
		regexp.MustCompile(nameField + `\s*==\s*(?P<names>` + plainText + `)`),
		regexp.MustCompile(`(?P<names>` + plainText + `)\s*==\s*` + nameField + `\s*(?:$|[)&|?])`),
		regexp.MustCompile(nameField + `\s+in\s*\[(?P<names>(?:\s*` + plainText + `\s*,?)+)\s*\]`),
	}
	quotedName = regexp.MustCompile(plainText)
)

var groupOfField = map[string]iggy.Groups{
	"actor.username": iggy.Users, "names.user": iggy.Users, "names.stream": iggy.Streams, "names.topic": iggy.Topics,
}

func namesComparedIn(expression string) (list []lookup) {
	for _, comparison := range comparisons {
		for _, match := range comparison.FindAllStringSubmatch(expression, -1) {
			group := groupOfField[match[comparison.SubexpIndex("field")]]
			for _, quoted := range quotedName.FindAllString(match[comparison.SubexpIndex("names")], -1) {
				name := quoted[1 : len(quoted)-1]
				if name != "" && name != "?" { // "?" stands for an actor that a loss hides
					list = append(list, lookup{group: group, name: name})
				}
			}
		}
	}
	return list
}
