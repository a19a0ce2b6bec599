package settings

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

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

// text returns the value, or the default if the value is empty.
func (v variable) text() string { return cmp.Or(strings.TrimSpace(unquoted(v.given)), v.fallback) }

// word is text for a value in which letter case and the kind of dash do not matter.
func (v variable) word() string { return strings.ReplaceAll(strings.ToLower(v.text()), "_", "-") }

// list splits at commas and spaces. Its entries may be quoted one by one.
func (v variable) list() []string {
	return strings.FieldsFunc(v.text(), func(r rune) bool { return r == ',' || r == '"' || unicode.IsSpace(r) })
}

// A parser collects mistakes, so that all are reported at once. After a
// mistake its methods return a value that serves only to go on.
type parser struct {
	mistakes []error
	warnings []string
}

func (p *parser) fail(v variable, format string, args ...any) {
	p.mistakes = append(p.mistakes, fmt.Errorf("%s: %s", v.name, fmt.Sprintf(format, args...)))
}

func (p *parser) warn(format string, args ...any) {
	p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
}

func (p *parser) err() error { return errors.Join(p.mistakes...) }

// mention quotes a value, unless it may be an address or a run-on line, which can hold a secret.
func mention(text string) string {
	if len(text) > 40 || strings.ContainsAny(text, "=@") || strings.Contains(text, "://") {
		return "the value"
	}
	return strconv.Quote(text)
}

var trailingComment = regexp.MustCompile(`\s#`)

// refuseComment is for env files, some of whose readers pass on a comment as
// part of the value. Quotes keep a "#" that is meant, and a password may hold anything.
func (p *parser) refuseComment(v variable) {
	if bare := strings.TrimSpace(v.given); bare == unquoted(bare) && trailingComment.MatchString(v.given) && !strings.HasSuffix(v.name, "_PASSWORD") {
		p.fail(v, `the value seems to end in a comment: put that on a line of its own, or quote the value if the "#" is meant`)
	}
}

// choice returns one of the choices, or "" if there is neither a value nor a default.
func (p *parser) choice(v variable, choices ...string) string {
	if v.text() != "" && !slices.Contains(choices, v.word()) {
		p.fail(v, "%s is not one of %s", mention(v.text()), strings.Join(choices, ", "))
	}
	return v.word()
}

// count returns 0 for an unset variable.
func (p *parser) count(v variable, most int) int {
	n, err := strconv.Atoi(v.text())
	if v.text() != "" && (err != nil || n < 1 || n > most) {
		p.fail(v, "%s is not a whole number from 1 to %d", mention(v.text()), most)
	}
	return n
}

// name checks a name against the broker's rule, which the cure puts into words.
func (p *parser) name(v variable, rule *regexp.Regexp, cure string) string {
	if v.text() != "" && !rule.MatchString(v.text()) {
		p.fail(v, "%s is not a valid name: use %s", mention(v.text()), cure)
	}
	return v.text()
}

func (p *parser) duration(v variable, least time.Duration) time.Duration {
	d, err := parseDuration(v.text())
	if err != nil {
		p.fail(v, "%s %v", mention(v.text()), err)
	} else if d < least {
		p.fail(v, "%s is too short: the least is %v", mention(v.text()), least)
	}
	return d
}

// interval is a duration that can be turned off.
func (p *parser) interval(v variable) time.Duration {
	if d, err := parseDuration(v.text()); err == nil && d == 0 || v.word() == "off" {
		return 0
	}
	return p.duration(v, time.Millisecond)
}

// refuseMonths is for a duration of days, where "1M" read as a minute would do harm.
func (p *parser) refuseMonths(v variable) {
	if number, ok := strings.CutSuffix(v.text(), "M"); ok && !strings.ContainsFunc(number, unicode.IsLetter) {
		p.fail(v, "%s could be minutes or months: write min for minutes, or give days, as in 30d", mention(v.text()))
	}
}

func (p *parser) size(v variable) int64 {
	n, err := parseSize(v.text())
	if err != nil {
		p.fail(v, "%s %v", mention(v.text()), err)
	}
	return n
}

// moment returns the zero time for an unset variable.
func (p *parser) moment(v variable) time.Time {
	if v.text() == "" {
		return time.Time{}
	}
	t, err := parseTime(v.text())
	if err != nil {
		p.fail(v, "%s %v", mention(v.text()), err)
	}
	return t
}
