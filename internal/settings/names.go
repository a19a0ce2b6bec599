package settings

import (
	"regexp"
	"strings"
)

// A nameRule is what the tag name holds a string to.
type nameRule struct {
	valid *regexp.Regexp
	cure  string
	// isPrefix lets the name be typed with the "." or ".>" that would follow it.
	isPrefix bool
}

var nameRules = map[string]nameRule{
	"cluster": {
		valid: regexp.MustCompile(`^[A-Za-z0-9][\w-]{0,62}$`),
		cure:  "at most 63 letters, digits, _ and -, beginning with a letter or digit",
	},
	"stream": {
		valid: regexp.MustCompile(`^[^\s\pC.*>/\\"']+$`),
		cure:  "no spaces, dots, quotes, wildcards or slashes",
	},
	"subject": {
		valid:    regexp.MustCompile(`^[^\s\pC.*>"']+(\.[^\s\pC.*>"']+)*$`),
		cure:     "words joined by dots, with no spaces or wildcards",
		isPrefix: true,
	},
	"bucket": {
		valid: regexp.MustCompile(`^[\w-]+$`),
		cure:  "letters, digits, _ and -",
	},
	"topic": {
		valid: regexp.MustCompile(`^[\w-][\w.-]{0,237}$`), // with room for ".checkpoint"
		cure:  "at most 238 letters, digits, dots, _ and -, and no dot first",
	},
}

func (rule nameRule) respell(text string) (string, error) {
	if rule.isPrefix {
		bare := strings.TrimSuffix(text, ".>")
		bare = strings.TrimSuffix(bare, ".")
		if bare != "" {
			text = bare
		}
	}
	if !rule.valid.MatchString(text) {
		return "", Invalid(text, "is not a valid name: use %s", rule.cure)
	}
	return text, nil
}
