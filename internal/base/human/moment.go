package human

import (
	"errors"
	"strings"
	"time"
)

// ParseMoment reads a time with its zone, a date, "now", or a duration back such as 2h. The result is in UTC.
func ParseMoment(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSuffix(strings.TrimSpace(text), " ago")
	at, err := parseRelativeOrAbsolute(text, now)
	if err != nil {
		return time.Time{}, err
	}
	if err := RefuseMonths(text); err != nil {
		return time.Time{}, err
	}
	if at.Unix() < 0 {
		return time.Time{}, errors.New("is before 1970, where Iggy's time begins")
	}
	return at.UTC(), nil
}

func parseRelativeOrAbsolute(text string, now time.Time) (time.Time, error) {
	if strings.EqualFold(text, "now") {
		return now, nil
	}
	if back, err := ParseDuration(text); err == nil && text != "" {
		return now.Add(-back), nil
	}
	return parseTime(text)
}

// parseTime reads RFC 3339, its usual near misses, and a date, which begins at midnight UTC.
func parseTime(text string) (time.Time, error) {
	text = respellTime(text)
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

// respellTime turns the likes of "2025/10/13 12:00 utc" into "2025-10-13T12:00Z".
func respellTime(text string) string {
	text = strings.ToUpper(text)
	text = strings.Replace(text, "UTC", "Z", 1)
	text = strings.Join(strings.Fields(text), " ")
	text = strings.Replace(text, "T", " ", 1)
	date, clock, _ := strings.Cut(text, " ")
	if clock == "" {
		clock = "00:00Z"
	}
	return strings.ReplaceAll(date, "/", "-") + "T" + strings.ReplaceAll(clock, " ", "")
}
