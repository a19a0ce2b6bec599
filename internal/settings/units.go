package settings

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The errors in this file complete a sentence that begins with the value.

const day = 24 * time.Hour

var (
	quantity = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)\s*(\pL*)\s*`)

	timeUnits = map[string]time.Duration{
		"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond,
		"ms": time.Millisecond, "millisecond": time.Millisecond, "milliseconds": time.Millisecond,
		"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
		"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
		"d": day, "day": day, "days": day,
		"w": 7 * day, "week": 7 * day, "weeks": 7 * day,
	}
	sizeUnits = map[string]float64{
		"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30,
	}
)

// cutQuantity splits "1.5 h30m" into 1.5, "h" and "30m".
func cutQuantity(text string) (number float64, unit, rest string, ok bool) {
	match := quantity.FindStringSubmatch(text)
	if match == nil {
		return 0, "", "", false
	}
	number, err := strconv.ParseFloat(match[1], 64)
	return number, strings.ToLower(match[2]), text[len(match[0]):], err == nil
}

// parseDuration reads what [time.ParseDuration] does, and days, weeks, spaces and units in full.
func parseDuration(text string) (time.Duration, error) {
	if number, unit, rest, ok := cutQuantity(text); ok && unit == "" && rest == "" {
		if number != 0 {
			return 0, errors.New("has no unit: add ms, s, m, h or d")
		}
		return 0, nil
	}
	var total float64
	for text != "" {
		number, unit, rest, ok := cutQuantity(text)
		if !ok || timeUnits[unit] == 0 {
			return 0, errors.New("is not a duration such as 50ms, 1.5s, 1h30m or 7d")
		}
		total, text = total+number*float64(timeUnits[unit]), rest
	}
	if total > float64(100*365*day) {
		return 0, errors.New("is more than a hundred years")
	}
	return time.Duration(math.Round(total)), nil
}

func parseSize(text string) (int64, error) {
	number, unit, rest, ok := cutQuantity(text)
	scale := sizeUnits[strings.TrimSuffix(unit, "b")]
	switch size := number * scale; {
	case !ok || scale == 0 || rest != "":
		return 0, errors.New("is not a size such as 64MiB or 500KB")
	case size < 1e3 || size > 1<<40:
		return 0, errors.New("is not between 1KB and 1024GiB: without a unit it counts bytes")
	default:
		return int64(size), nil
	}
}

// parseTime reads RFC 3339, its usual near misses, and a date, which begins at midnight UTC.
func parseTime(text string) (time.Time, error) {
	text = strings.Join(strings.Fields(strings.Replace(strings.ToUpper(text), "UTC", "Z", 1)), " ")
	date, clock, _ := strings.Cut(strings.Replace(text, "T", " ", 1), " ")
	if clock == "" {
		clock = "00:00Z"
	}
	text = strings.ReplaceAll(date, "/", "-") + "T" + strings.ReplaceAll(clock, " ", "")
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if _, err := time.Parse(layout, text); err == nil {
			return time.Time{}, errors.New("has no time zone: add Z for UTC, or an offset such as +02:00")
		}
		for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
			if t, err := time.Parse(layout+zone, text); err == nil && t.Unix() < 0 {
				return time.Time{}, errors.New("is before 1970, where Iggy's time begins")
			} else if err == nil {
				return t.UTC(), nil
			}
		}
	}
	return time.Time{}, errors.New("is not a time such as 2025-10-13T12:00:00Z, or a date such as 2025-10-13")
}
