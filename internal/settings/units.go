package settings

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"iggybridge/internal/base/human"
)

// forever is the duration that the tag or:"forever" allows.
const forever time.Duration = -1

// readDuration holds a duration to the tags min, max, or and long.
func readDuration(text string, tags reflect.StructTag) (time.Duration, error) {
	alternative := tags.Get("or")
	if alternative == "off" && meansOff(text) {
		return 0, nil
	}
	if alternative == "forever" && meansForever(text) {
		return forever, nil
	}
	if tags.Get("long") == "true" {
		if err := human.RefuseMonths(text); err != nil {
			return 0, Invalid(text, "%w", err)
		}
	}
	d, err := boundedDuration(text, tags)
	if err != nil && alternative != "" {
		return 0, fmt.Errorf("%w (or write %s)", err, alternative)
	}
	return d, err
}

func meansOff(text string) bool {
	d, err := human.ParseDuration(text)
	isZero := err == nil && d == 0
	return isZero || Word(text) == "off"
}

func meansForever(text string) bool {
	return strings.EqualFold(strings.ReplaceAll(text, " ", ""), "forever")
}

func boundedDuration(text string, tags reflect.StructTag) (time.Duration, error) {
	// An absent tag gives 0, and Vet names a malformed one.
	least, _ := human.ParseDuration(tags.Get("min"))
	most, _ := human.ParseDuration(tags.Get("max"))
	d, err := human.ParseDuration(text)
	switch {
	case err != nil:
		return 0, Invalid(text, "%w", err)
	case d < least:
		return 0, Invalid(text, "is too short: the least is %s", tags.Get("min"))
	case most > 0 && d > most:
		return 0, Invalid(text, "is too long: the most is %s", tags.Get("max"))
	}
	return d, nil
}

// A Size counts bytes. It is typed like 64MiB or 500KB.
type Size int64

// Decode implements envconfig.Decoder.
func (s *Size) Decode(text string) error {
	bytes, err := human.ParseSize(text)
	if err != nil {
		return Invalid(text, "%w", err)
	}
	*s = Size(bytes)
	return nil
}
