package settings

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const day, year = 24 * time.Hour, 365 * 24 * time.Hour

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
		"y": year, "year": year, "years": year,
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

// parseDuration reads what [time.ParseDuration] does, and days, weeks, years, spaces and units in full.
func parseDuration(text string) (time.Duration, error) {
	var total float64
	for rest := text; rest != ""; {
		number, unit, after, ok := cutQuantity(rest)
		switch bare := ok && unit == "" && rest == text && after == ""; {
		case bare && number != 0:
			return 0, invalid(text, "has no unit: add ms, s, m, h or d")
		case !bare && timeUnits[unit] == 0:
			return 0, invalid(text, "is not a duration such as 50ms, 1.5s, 1h30m or 7d")
		}
		total, rest = total+number*float64(timeUnits[unit]), after
	}
	return time.Duration(math.Round(total)), require(total <= float64(100*year), text, "is more than a hundred years")
}

// mayBeMonths is for a duration of days, where "1M" read as a minute would do harm.
func mayBeMonths(text string) bool {
	number, ok := strings.CutSuffix(text, "M")
	return ok && !strings.ContainsFunc(number, unicode.IsLetter)
}

const minutesOrMonths = "could be minutes or months: write min for minutes, or give days, as in 30d"

// durationWithin holds a duration to the tags min, max, or and long.
func durationWithin(text string, tags reflect.StructTag) (time.Duration, error) {
	least, _ := parseDuration(tags.Get("min"))
	most, _ := parseDuration(tags.Get("max"))
	d, malformed := parseDuration(text)
	err := cmp.Or(malformed,
		require(d >= least, text, "is too short: the least is "+tags.Get("min")),
		require(d <= most || most == 0, text, "is too long: the most is "+tags.Get("max")))
	switch or := tags.Get("or"); {
	case or == "off" && (Word(text) == or || malformed == nil && d == 0):
		return 0, nil
	case or == "forever" && strings.EqualFold(strings.ReplaceAll(text, " ", ""), or):
		return -1, nil
	case tags.Get("long") == "true" && mayBeMonths(text):
		return 0, invalid(text, minutesOrMonths)
	case or != "" && err != nil:
		return 0, fmt.Errorf("%w (or write %s)", err, or)
	}
	return d, err
}

// A Size counts bytes.
type Size int64

// Decode reads the likes of 64MiB and 500KB.
func (s *Size) Decode(text string) error {
	number, unit, rest, ok := cutQuantity(text)
	scale := sizeUnits[strings.TrimSuffix(unit, "b")]
	if !ok || scale == 0 || rest != "" {
		return invalid(text, "is not a size such as 64MiB or 500KB")
	}
	size := number * scale
	*s = Size(size)
	return require(1e3 <= size && size <= 1<<40, text, "is not between 1KB and 1024GiB: without a unit it counts bytes")
}
