package human

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

// A Span is a time as it was typed, which covers all of its last unit: a date its day, and 14:00 its minute.
type Span struct {
	// First and Last are inclusive. They are equal for a duration back, and for a time with a fraction of a second.
	First, Last time.Time
	// IsDate means that no time of day was given.
	IsDate bool
}

// Holds reports whether t is within s.
func (s Span) Holds(t time.Time) bool { return !t.Before(s.First) && !t.After(s.Last) }

// ParseSpan reads a day, a time of day, both, "now", or a duration back such as 2h.
// Without a zone of its own it is in that of now, and so is the result.
func ParseSpan(text string, now time.Time) (Span, error) {
	const needsZone = false
	return parseSpan(text, now, needsZone)
}

// ParseZonedSpan is [ParseSpan] for a setting, since a server's zone is an
// accident: a time of day needs its zone, and a date is in UTC.
func ParseZonedSpan(text string, now time.Time) (Span, error) {
	const needsZone = true
	return parseSpan(text, now.UTC(), needsZone)
}

// ParseMoment returns where the span of [ParseZonedSpan] begins.
func ParseMoment(text string, now time.Time) (time.Time, error) {
	span, err := ParseZonedSpan(text, now)
	return span.First, err
}

var (
	errNoTime    = errors.New("is neither a time such as 2025-10-13T12:00:00Z nor a duration back such as 2h")
	errNoZone    = errors.New("has no time zone: add Z for UTC, or an offset such as +02:00")
	errTooEarly  = errors.New("is before 1970, where Iggy's time begins")
	errNoSuchDay = errors.New("names a day or a time of day that does not exist")
)

func parseSpan(text string, now time.Time, needsZone bool) (span Span, err error) {
	text = strings.TrimSuffix(strings.TrimSpace(text), " ago")
	back, notDuration := ParseDuration(text)
	switch {
	case text == "":
		return Span{}, errNoTime
	case strings.EqualFold(text, "now"):
		span = Span{First: now, Last: now}
	case notDuration == nil:
		span = Span{First: now.Add(-back), Last: now.Add(-back)}
		err = RefuseMonths(text)
	default:
		span, err = parseCalendar(text, now, needsZone)
	}
	if err != nil {
		return Span{}, err
	}
	if span.Last.Unix() < 0 {
		return Span{}, errTooEarly
	}
	span.First = span.First.In(now.Location()).Round(0)
	span.Last = span.Last.In(now.Location()).Round(0)
	return span, nil
}

// calendarTime splits a text in capitals into its day, its time of day and its zone.
var calendarTime = regexp.MustCompile(`^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d? [A-Z]{3}(?: \d{4})?|TODAY|YESTERDAY)?` +
	`(?:(?:^|T|,? )(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?))?` +
	` ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?$`)

func parseCalendar(text string, now time.Time, needsZone bool) (Span, error) {
	parts := calendarTime.FindStringSubmatch(strings.ToUpper(strings.Join(strings.Fields(text), " ")))
	if parts == nil {
		return Span{}, errNoTime
	}
	dayText, clockText, zoneText := parts[1], parts[2], parts[3]
	switch {
	case dayText == "" && clockText == "":
		return Span{}, errNoTime
	case needsZone && clockText != "" && zoneText == "":
		return Span{}, errNoZone
	}
	zone, err := parseZone(zoneText, now.Location())
	if err != nil {
		return Span{}, err
	}
	day, err := parseDay(dayText, now.In(zone))
	if err != nil {
		return Span{}, err
	}
	if clockText == "" {
		nextDay := startOfDay(day.AddDate(0, 0, 1), zone)
		return Span{First: startOfDay(day, zone), Last: nextDay.Add(-time.Nanosecond), IsDate: true}, nil
	}
	sinceMidnight, unit, err := parseClock(clockText)
	if err != nil {
		return Span{}, err
	}
	first, err := onlyInstantOf(day.Add(sinceMidnight), zone)
	return Span{First: first, Last: first.Add(unit - time.Nanosecond)}, err
}

func parseZone(text string, local *time.Location) (*time.Location, error) {
	switch text {
	case "":
		return local, nil
	case "Z", "UTC":
		return time.UTC, nil
	}
	for _, layout := range []string{"-07:00", "-0700", "-07"} {
		if t, err := time.Parse(layout, text); err == nil {
			_, offset := t.Zone()
			return time.FixedZone("", offset), nil
		}
	}
	return nil, errNoTime
}

// parseDay returns the day's midnight as if it were in UTC, where every day is as long as the next.
func parseDay(text string, now time.Time) (time.Time, error) {
	today := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, time.UTC)
	switch text {
	case "", "TODAY":
		return today, nil
	case "YESTERDAY":
		return today.AddDate(0, 0, -1), nil
	}
	for _, layout := range []string{"2006-1-2", "2006/1/2", "2 Jan 2006"} {
		if day, err := time.Parse(layout, text); err == nil {
			return day, nil
		}
	}
	yearless, err := time.Parse("2 Jan", text)
	if err != nil {
		return time.Time{}, errNoSuchDay
	}
	for year := today.Year(); ; year-- {
		day := time.Date(year, yearless.Month(), yearless.Day(), 0, 0, 0, 0, time.UTC)
		exists := day.Day() == yearless.Day()
		if exists && !day.After(today) {
			return day, nil
		}
	}
}

func parseClock(text string) (sinceMidnight, unit time.Duration, err error) {
	layout, unit := time.TimeOnly, time.Second
	switch {
	case strings.ContainsAny(text, ".,"):
		unit = time.Nanosecond
	case strings.Count(text, ":") == 1:
		layout, unit = "15:04", time.Minute
	}
	clock, err := time.Parse(layout, text)
	if err != nil {
		return 0, 0, errNoSuchDay
	}
	return clock.Sub(clock.Truncate(24 * time.Hour)), unit, nil
}
