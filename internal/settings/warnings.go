package settings

import (
	"fmt"
	"slices"
	"strings"
)

// Warnings may explain the mistakes too.
func (r *Reader) Warnings() []string { return slices.Concat(r.warnings, r.Doubts()) }

// Warn notes what is allowed, but may not be meant.
func (r *Reader) Warn(format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}

// Ignore warns of each of these variables that is set. A struct stands for all that it holds.
func (r *Reader) Ignore(because string, fields ...any) {
	var names []string
	for _, field := range fields {
		for _, v := range r.within(field) {
			if v.givenAs != "" {
				names = append(names, v.givenAs)
			}
		}
	}
	if len(names) > 0 {
		r.Warn("%s: ignored, because %s", strings.Join(names, ", "), because)
	}
}

// Doubts names the user names and passwords that now hold something which is more often
// left by an editor than meant. It is safe for concurrent use once all has been read.
func (r *Reader) Doubts() (doubts []string) {
	for _, secret := range r.passwords {
		text, _ := secret.Read() // a login reports a file that cannot be read
		var stray string
		switch bare := strings.TrimSpace(text); {
		case !strings.HasSuffix(text, bare):
			stray = "ends in white space (a space, or a line of spaces)"
		case bare != text:
			stray = "begins with white space (a space, or a blank line)"
		case strings.Contains(text, "\n"):
			stray = "has more than one line"
		case trailingComment.MatchString(text):
			stray = "seems to end in a comment"
		case unquoted(text) != text:
			stray = "is in quotes"
		default:
			continue
		}
		doubts = append(doubts, "what "+secret.origin()+" gives "+stray+", which is sent as a part of it")
	}
	return doubts
}
