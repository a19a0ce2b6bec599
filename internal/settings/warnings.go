package settings

import (
	"fmt"
	"slices"
	"strings"
)

// Warnings lists what is allowed but may not be meant, which may explain a mistake too.
func (r *Reader) Warnings() []string { return slices.Concat(r.warnings, r.PasswordHints()) }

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
