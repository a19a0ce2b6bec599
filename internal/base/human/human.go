// Package human reads times, durations, sizes and lists as people type them.
//
// No error repeats the text, which may hold a secret. An error completes a
// sentence that begins with it, as in `"5" has no unit`.
package human

import (
	"strings"
	"unicode"
)

// SplitList splits at commas and spaces. The entries may be quoted one by one.
func SplitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '"' || unicode.IsSpace(r) })
}
