package settings

import (
	"cmp"
	"errors"
	"strings"
	"time"
	"unicode"
)

// A moment is a variable that [ParseMoment] reads.
type moment struct {
	at     time.Time
	isDate bool
}

func (m *moment) Decode(text string) (err error) {
	if m.at, err = ParseMoment(text, time.Now()); err != nil {
		return invalid(text, err.Error())
	}
	m.isDate = strings.ContainsAny(text, "-/") && !strings.ContainsFunc(text, func(r rune) bool { return r == ':' || unicode.IsLetter(r) })
	return nil
}

// ParseMoment reads a time as BRIDGE_SINCE takes it, "now", or a duration back
// such as 2h. An error completes a sentence that begins with the text.
func ParseMoment(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSuffix(strings.TrimSpace(text), " ago")
	at, err := parseTime(text)
	if back, notBack := parseDuration(text); notBack == nil && text != "" {
		at, err = now.Add(-back), nil
	} else if strings.EqualFold(text, "now") {
		at, err = now, nil
	}
	switch {
	case err != nil:
		return time.Time{}, err
	case mayBeMonths(text):
		return time.Time{}, errors.New(minutesOrMonths)
	case at.Unix() < 0:
		return time.Time{}, errors.New("is before 1970, where Iggy's time begins")
	}
	return at.UTC(), nil
}

// parseTime reads RFC 3339, its usual near misses, and a date, which begins at midnight UTC.
func parseTime(text string) (time.Time, error) {
	text = strings.Join(strings.Fields(strings.Replace(strings.ToUpper(text), "UTC", "Z", 1)), " ")
	date, clock, _ := strings.Cut(strings.Replace(text, "T", " ", 1), " ")
	text = strings.ReplaceAll(date, "/", "-") + "T" + strings.ReplaceAll(cmp.Or(clock, "00:00Z"), " ", "")
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if _, err := time.Parse(layout, text); err == nil {
			return time.Time{}, errors.New("has no time zone: add Z for UTC, or an offset such as +02:00")
		}
		for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
			if t, err := time.Parse(layout+zone, text); err == nil {
				return t, nil
			}
		}
	}
	return time.Time{}, errors.New("is neither a time such as 2025-10-13T12:00:00Z nor a duration back such as 2h")
}
