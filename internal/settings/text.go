package settings

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"iggybridge/internal/base/human"
	"iggybridge/internal/base/quote"
)

// tidy returns "" for a value that counts as unset.
func tidy(text string, field any) string {
	switch field.(type) {
	case *Secret: // in which spaces between quotes may be meant
		return unquoted(text)
	case *[]string:
		return strings.Join(human.SplitList(unquoted(text)), ",")
	}
	return strings.TrimSpace(unquoted(text))
}

// unquoted drops what an env file leaves around a value: spaces, a CR and one pair of quotes.
func unquoted(text string) string {
	text = strings.TrimSpace(text)
	for _, pair := range [][2]string{{`"`, `"`}, {"'", "'"}, {"“", "”"}, {"‘", "’"}} {
		inner, opened := strings.CutPrefix(text, pair[0])
		if inner, closed := strings.CutSuffix(inner, pair[1]); opened && closed {
			return inner
		}
	}
	return text
}

// discloses reports whether the error repeats a value that [quote.Mention] would not.
func discloses(err error, text string) bool {
	start, _, _ := strings.Cut(text, "#") // which is all that url.Parse repeats
	return quote.Mention(text) != strconv.Quote(text) &&
		(strings.Contains(err.Error(), start) || strings.Contains(err.Error(), strings.Trim(strconv.Quote(start), `"`)))
}

// invalid returns an error of which the value is the subject.
func invalid(text, predicate string) error { return errors.New(quote.Mention(text) + " " + predicate) }

func require(ok bool, text, otherwise string) error {
	if ok {
		return nil
	}
	return invalid(text, otherwise)
}

// Word is for a value in which letter case and the kind of dash do not matter.
func Word(text string) string { return strings.ReplaceAll(strings.ToLower(text), "_", "-") }

// Invalid returns an error of which the value is the subject, and the format the rest of the sentence.
func Invalid(text, format string, args ...any) error {
	return fmt.Errorf("%s %w", quote.Mention(text), fmt.Errorf(format, args...))
}
