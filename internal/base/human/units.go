package human

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
	year = 365 * day
)

var timeUnits = map[string]time.Duration{
	"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond,
	"ms": time.Millisecond, "millisecond": time.Millisecond, "milliseconds": time.Millisecond,
	"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": day, "day": day, "days": day,
	"w": week, "week": week, "weeks": week,
	"y": year, "year": year, "years": year,
}

// sizeUnits leaves out the last "b", which is optional.
var sizeUnits = map[string]float64{
	"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30,
}

type quantity struct {
	number float64
	// unit is in lower case, and may be empty.
	unit string
}

var leadingQuantity = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)\s*(\pL*)\s*`)

// cutQuantity splits "1.5 h30m" into 1.5 h and "30m".
func cutQuantity(text string) (q quantity, rest string, ok bool) {
	match := leadingQuantity.FindStringSubmatch(text)
	if match == nil {
		return quantity{}, "", false
	}
	number, err := strconv.ParseFloat(match[1], 64)
	if err != nil {
		return quantity{}, "", false
	}
	return quantity{number, strings.ToLower(match[2])}, text[len(match[0]):], true
}

// ParseDuration reads what [time.ParseDuration] does but for a sign, and also
// days, weeks, years, spaces and units in full. The empty text is 0.
func ParseDuration(text string) (time.Duration, error) {
	first, rest, ok := cutQuantity(text)
	isBareNumber := ok && first.unit == "" && rest == ""
	if isBareNumber && first.number == 0 {
		return 0, nil
	}
	if isBareNumber {
		return 0, errors.New("has no unit: add ms, s, m, h or d")
	}

	var total float64
	for text != "" {
		q, rest, ok := cutQuantity(text)
		if !ok || timeUnits[q.unit] == 0 {
			return 0, errors.New("is not a duration such as 50ms, 1.5s, 1h30m or 7d")
		}
		total += q.number * float64(timeUnits[q.unit])
		text = rest
	}
	if total > float64(100*year) {
		return 0, errors.New("is more than a hundred years")
	}
	return time.Duration(math.Round(total)), nil
}

// RefuseMonths fails on the likes of "1M". It is for a duration that is usually
// days, where a month that was read as a minute would do harm.
func RefuseMonths(text string) error {
	number, endsInM := strings.CutSuffix(text, "M")
	if endsInM && !strings.ContainsFunc(number, unicode.IsLetter) {
		return errors.New("could be minutes or months: write min for minutes, or give days, as in 30d")
	}
	return nil
}

// ParseSize reads the likes of 64MiB and 500KB, from 1KB to 1024GiB.
func ParseSize(text string) (bytes int64, err error) {
	q, rest, ok := cutQuantity(text)
	scale := sizeUnits[strings.TrimSuffix(q.unit, "b")]
	if !ok || scale == 0 || rest != "" {
		return 0, errors.New("is not a size such as 64MiB or 500KB")
	}
	size := q.number * scale
	if size < 1e3 || size > 1<<40 {
		return 0, errors.New("is not between 1KB and 1024GiB: without a unit it counts bytes")
	}
	return int64(size), nil
}
