package settings

import (
	"io/fs"
	"log/slog"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"iggybridge/internal/base/human"
)

// respell turns what people type into what envconfig takes for the type, and holds it to the field's tags.
func respell(text string, typ reflect.Type, tags reflect.StructTag) (string, error) {
	switch typ {
	case reflect.TypeFor[time.Duration]():
		d, err := readDuration(text, tags)
		return d.String(), err
	case reflect.TypeFor[time.Time]():
		return respellTime(text)
	case reflect.TypeFor[fs.FileMode]():
		return respellFileMode(text)
	case reflect.TypeFor[slog.Level]():
		text = strings.Replace(Word(text), "warning", "warn", 1)
	}
	switch {
	case isNumber(typ):
		return respellNumber(text, typ, tags)
	case typ.Kind() == reflect.Bool && !decodesItself(typ):
		return respellBool(text)
	case tags.Get("oneof") != "":
		return choose(text, tags, func(choice string) bool { return Word(choice) == Word(text) })
	}
	if rule, ok := nameRules[tags.Get("name")]; ok {
		return rule.respell(text)
	}
	return text, nil
}

func respellTime(text string) (string, error) {
	at, err := human.ParseMoment(text, time.Now())
	if err != nil {
		return "", Invalid(text, "%w", err)
	}
	return at.Format(time.RFC3339Nano), nil
}

func respellFileMode(text string) (string, error) {
	mode, err := strconv.ParseUint(text, 8, 9)
	if err != nil {
		return "", Invalid(text, "is not a file mode such as 0644")
	}
	return strconv.FormatUint(mode, 10), nil
}

func respellBool(text string) (string, error) {
	switch Word(text) {
	case "true", "yes", "on", "1":
		return "true", nil
	case "false", "no", "off", "0":
		return "false", nil
	}
	return "", Invalid(text, "is neither true nor false")
}

// respellNumber reads decimals only, where envconfig would read 010 as octal.
func respellNumber(text string, typ reflect.Type, tags reflect.StructTag) (string, error) {
	want := numberRange{whole: !reflect.Zero(typ).CanFloat(), min: tags.Get("min"), max: tags.Get("max")}
	n, ok := parseDecimal(text)
	hasFraction := strings.ContainsAny(text, ".eE")
	if !ok || !want.holds(n) || want.whole && hasFraction {
		return "", Invalid(text, "is not %s", want)
	}
	if tags.Get("oneof") != "" {
		equalsN := func(choice string) bool {
			other, ok := parseDecimal(choice)
			return ok && n.Cmp(other) == 0
		}
		if _, err := choose(text, tags, equalsN); err != nil {
			return "", err
		}
	}
	if want.whole {
		return n.RatString(), nil
	}
	return text, nil
}

// A numberRange has its bounds as the tags spell them. Either may be empty.
type numberRange struct {
	whole    bool
	min, max string
}

func (r numberRange) holds(n *big.Rat) bool {
	if least, ok := parseDecimal(r.min); ok && n.Cmp(least) < 0 {
		return false
	}
	if most, ok := parseDecimal(r.max); ok && n.Cmp(most) > 0 {
		return false
	}
	return true
}

func (r numberRange) String() string {
	noun := "a number"
	if r.whole {
		noun = "a whole number"
	}
	switch {
	case r.min != "" && r.max != "":
		return noun + " from " + r.min + " to " + r.max
	case r.min != "":
		return noun + " from " + r.min
	case r.max != "":
		return noun + " up to " + r.max
	}
	return noun
}

var decimal = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)

func parseDecimal(text string) (*big.Rat, bool) {
	if !decimal.MatchString(text) {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}

// choose returns the entry of the tag oneof that is the text, or else the first that means the same.
func choose(text string, tags reflect.StructTag, meansTheSame func(choice string) bool) (string, error) {
	choices := strings.Split(strings.ReplaceAll(tags.Get("oneof"), ", ", ","), ",")
	if slices.Contains(choices, text) {
		return text, nil
	}
	if i := slices.IndexFunc(choices, meansTheSame); i >= 0 {
		return choices[i], nil
	}
	return "", Invalid(text, "is not one of %s", strings.Join(choices, ", "))
}
