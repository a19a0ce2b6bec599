package console

import (
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"iggybridge/internal/history"
)

// wording holds the functions of the templates. All return plain text, which the templates escape.
var wording = template.FuncMap{
	"visible":   visible,
	"phrases":   phrases,
	"sentence":  sentence,
	"spaced":    spaced,
	"number":    number[int],
	"op":        number[uint64],
	"span":      span,
	"longTime":  longTime,
	"exactTime": history.FormatTime,
}

// visible spells out what a name could hide or forge with: line breaks, control
// characters, and marks that turn the text's direction. It cuts a long text short.
func visible(text string) string {
	const longest = 300
	var b strings.Builder
	for i, r := range text {
		switch {
		case i >= longest:
			return b.String() + "…"
		case strconv.IsPrint(r):
			b.WriteRune(r)
		default:
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// A phrase is a part of a summary: a quoted name, or the words between two.
type phrase struct {
	Text   string
	IsName bool
}

func phrases(summary string) (parts []phrase) {
	for {
		words, _, _ := strings.Cut(summary, `"`)
		name, err := strconv.QuotedPrefix(summary[len(words):])
		if err != nil {
			return append(parts, phrase{Text: summary})
		}
		parts = append(parts, phrase{Text: words}, phrase{Text: name, IsName: true})
		summary = summary[len(words)+len(name):]
	}
}

// sentence makes the first letter a capital.
func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

func spaced(identifier string) string { return strings.ReplaceAll(identifier, "_", " ") }

// number groups the digits in threes.
func number[N int | uint64](n N) string {
	digits := fmt.Sprint(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// span rounds a duration to one unit.
func span(d time.Duration) string {
	switch {
	case d < time.Second:
		return "under 1 s"
	case d < time.Minute:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	}
	return fmt.Sprintf("%.0f days", d.Hours()/24)
}

func longTime(t time.Time) string {
	if t.IsZero() {
		return "unknown"
	}
	return t.UTC().Format("2 Jan 2006, 15:04:05 UTC")
}
