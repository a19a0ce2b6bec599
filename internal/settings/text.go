package settings

import (
	"fmt"
	"strings"

	"iggybridge/internal/base/quote"
)

var quotePairs = []struct{ opening, closing string }{{`"`, `"`}, {"'", "'"}, {"“", "”"}, {"‘", "’"}}

// Unquoted drops what an env file leaves around a value: spaces, a CR and one pair of quotes.
func Unquoted(text string) string {
	text = strings.TrimSpace(text)
	for _, pair := range quotePairs {
		inner, opened := strings.CutPrefix(text, pair.opening)
		inner, closed := strings.CutSuffix(inner, pair.closing)
		if opened && closed {
			return inner
		}
	}
	return text
}

// Word is for a value in which letter case and the kind of dash do not matter.
func Word(text string) string { return strings.ReplaceAll(strings.ToLower(text), "_", "-") }

// Invalid returns an error of which the value is the subject, and the format the
// rest of the sentence. It does not repeat a value that may hold a secret.
func Invalid(text, format string, args ...any) error {
	return fmt.Errorf("%s %w", quote.Mention(text), fmt.Errorf(format, args...))
}
