package quote_test

import (
	"strings"
	"testing"

	"iggybridge/internal/base/quote"
)

func TestOnlyAPlainWordGoesWithoutQuotes(t *testing.T) {
	long := strings.Repeat("a", 255)
	for text, want := range map[string]string{
		"read_stream":  `read_stream`,
		"42":           `42`,
		"":             `""`,
		"a b":          `"a b"`,
		"Zoë":          `"Zoë"`,
		"a\nb":         `"a\nb"`,
		`a" b\`:        `"a\" b\\"`,
		"\x1b[2J":      `"\x1b[2J"`,
		"a\u202eb\xff": `"a\u202eb\xff"`,
		long:           long,
		long + "b":     `"` + long + `"`,
	} {
		if got := quote.Word(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
