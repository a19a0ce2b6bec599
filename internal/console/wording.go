package console

import (
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"iggybridge/internal/base/human"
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
	"shortTime": shortTime,
	"exactTime": exactTime,
	"join":      strings.Join,
	"abilities": func() []string { return history.AbilityNames },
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

// longTime, shortTime and exactTime are in the time's own zone, and can be typed back.
func longTime(t time.Time) string {
	if t.IsZero() {
		return "unknown"
	}
	if _, offset := t.Zone(); offset == 0 {
		return t.Format("2 Jan 2006, 15:04:05 UTC")
	}
	return t.Format("2 Jan 2006, 15:04:05 -07:00")
}

// shortTime leaves out the year and the offset, unless it would then be taken for another time.
func shortTime(t time.Time) string {
	short := t.Format("2 Jan 15:04:05")
	if typed, err := human.ParseSpan(short, time.Now().In(t.Location())); err != nil || !typed.Holds(t) {
		return longTime(t)
	}
	return short
}

func exactTime(t time.Time) string { return t.Format("2006-01-02T15:04:05.000000Z07:00") }
