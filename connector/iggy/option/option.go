// Package option words the value of an Iggy option for people: "7 days" where the server stores 604800000000.
package option

import (
	"math"
	"strconv"
	"strings"

	"iggybridge/internal/base/quote"
)

// Word returns an option's value in words that are safe in a line. It never rounds, so no two numbers read the same.
// An unknown option, or a value that is not what Iggy stores for a known one, is shown as it came, through [quote.Word].
func Word(name, value string) string {
	switch name {
	case "message_expiry":
		return limit(value, "never", duration)
	case "max_topic_size":
		return limit(value, "unlimited", size)
	case "segment_size", "size_of_messages_required_to_save":
		return amount(value, size)
	}
	return quote.Word(value)
}

// noLimit is the largest uint64.
var noLimit = strconv.FormatUint(math.MaxUint64, 10)

func limit(value, none string, word func(uint64) string) string {
	switch value {
	case noLimit:
		return none
	case none:
		return quote.Value(value) // without quotes it would pass for the number
	}
	return amount(value, word)
}

func amount(value string, word func(uint64) string) string {
	n, err := strconv.ParseUint(value, 10, 64)
	if err != nil || strconv.FormatUint(n, 10) != value { // "07" must not read as "7" does
		return quote.Word(value)
	}
	return word(n)
}

type unit struct {
	name  string
	worth uint64
}

// timeUnits are in microseconds. They end at days, since months and years vary in length.
var timeUnits = []unit{
	{"day", 24 * 60 * 60 * 1e6},
	{"hour", 60 * 60 * 1e6},
	{"minute", 60 * 1e6},
	{"second", 1e6},
	{"millisecond", 1e3},
	{"microsecond", 1},
}

func duration(micros uint64) string {
	if micros == 0 {
		return "0 seconds"
	}
	var parts []string
	for _, u := range timeUnits {
		if micros >= u.worth {
			parts = append(parts, count(micros/u.worth, u.name))
			micros %= u.worth
		}
	}
	return strings.Join(parts, " ")
}

// sizeUnits has the decimal ones too, since Iggy takes "1 GB" as well as "1 GiB".
var sizeUnits = []unit{
	{"PiB", 1 << 50},
	{"PB", 1e15},
	{"TiB", 1 << 40},
	{"TB", 1e12},
	{"GiB", 1 << 30},
	{"GB", 1e9},
	{"MiB", 1 << 20},
	{"MB", 1e6},
	{"KiB", 1 << 10},
	{"kB", 1e3},
}

// size uses the largest unit that leaves no remainder.
func size(bytes uint64) string {
	for _, u := range sizeUnits {
		if bytes >= u.worth && bytes%u.worth == 0 {
			return strconv.FormatUint(bytes/u.worth, 10) + " " + u.name
		}
	}
	return count(bytes, "byte")
}

func count(n uint64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.FormatUint(n, 10) + " " + noun + "s"
}
