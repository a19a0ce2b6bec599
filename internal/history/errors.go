package history

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"iggybridge/connector/iggy"
)

// ErrTooLarge means that the server's state has more than [Feed.MaxItems] items.
var ErrTooLarge = errors.New("the server's state is too large to be held here: use the commands log, show, diff and access")

// A Refusal is the error for a question that the feed cannot answer exactly.
type Refusal struct { //nolint:errname // an answer rather than a fault
	Reason string
	// Nearest holds the closest points that the feed can show, if there are any.
	Nearest []Point
	// OfEnd means that it is about the later of two moments that are compared.
	OfEnd bool
}

func (r *Refusal) Error() string {
	switch len(r.Nearest) {
	case 0:
		return r.Reason
	case 1:
		return fmt.Sprintf("%s: the nearest moment that the feed can show is %s", r.Reason, r.Nearest[0])
	}
	return fmt.Sprintf("%s: the nearest moments that the feed can show are %s and %s", r.Reason, r.Nearest[0], r.Nearest[1])
}

// A NotFoundError is for a name that nothing had at the moment.
type NotFoundError struct {
	// Noun is what was looked for, such as "stream".
	Noun string
	Name string
	At   Moment
	// Nearest holds the most similar names that did exist.
	Nearest []string
	// Earlier says when something had the name, if that was in the week before.
	Earlier string

	// inWindow means that a window was asked about, rather than At.
	inWindow bool
	// group and stream are where a state was searched. Stream is that of a topic.
	group  iggy.Groups
	stream identity
}

func (e *NotFoundError) Error() string {
	name := strconv.Quote(e.Name)
	if mayHoldPassword(e.Name) {
		name = "of that name"
	}
	var text string
	switch {
	case e.inWindow:
		text = fmt.Sprintf("the feed shows no %s %s in that time", e.Noun, name)
	case e.At.IsPresent() && !e.At.inFile:
		text = fmt.Sprintf("there is no %s %s", e.Noun, name)
	default:
		text = fmt.Sprintf("there was no %s %s at %s", e.Noun, name, e.At)
	}
	text += e.suggestion()
	if e.Earlier != "" {
		text += "; " + e.Earlier
	}
	return text
}

func (e *NotFoundError) suggestion() string {
	if len(e.Nearest) == 0 {
		return ", nor any other"
	}
	quoted := make([]string, len(e.Nearest))
	for i, name := range e.Nearest {
		quoted[i] = strconv.Quote(name)
	}
	return ": the nearest names are " + strings.Join(quoted, ", ")
}

// mayHoldPassword reports whether an argument looks like an address that was given by mistake.
func mayHoldPassword(text string) bool {
	hasScheme := strings.Contains(text, "://")
	hasLogin := strings.Contains(text, "@") && strings.Contains(text, ":")
	return hasScheme || hasLogin
}

// nearestNames returns the few names that are most like the wanted one. It reorders names.
func nearestNames(wanted string, names []string) []string {
	const (
		few         = 3
		longestName = 255
	)
	wanted = wanted[:min(len(wanted), longestName)]
	wanted = strings.ToLower(wanted)
	distances := make(map[string]int, len(names))
	for _, name := range names {
		distances[name] = distance(wanted, strings.ToLower(name))
	}
	slices.SortFunc(names, func(a, b string) int {
		return cmp.Or(distances[a]-distances[b], strings.Compare(a, b))
	})
	names = slices.Compact(names)
	return slices.Clone(names[:min(len(names), few)])
}

// distance counts typing mistakes. Giving only a part of a name counts as one.
func distance(wanted, name string) int {
	switch {
	case name == wanted:
		return 0
	case strings.Contains(name, wanted):
		return 1
	}
	return levenshtein.ComputeDistance(wanted, name)
}
