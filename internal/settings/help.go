package settings

import (
	"fmt"
	"strings"
)

// Help lists every variable, with its default and its meaning.
func Help() string {
	var help strings.Builder
	_, variables := readEnvironment()
	for _, v := range variables {
		fmt.Fprintf(&help, "  %s", v.name)
		if v.fallback != "" {
			fmt.Fprintf(&help, " (default %s)", v.fallback)
		}
		fmt.Fprintf(&help, "\n      %s\n", v.meaning)
	}
	return help.String()
}
