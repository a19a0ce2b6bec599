package settings

import (
	"cmp"
	"io/fs"
	"log/slog"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// respell turns what people type into what envconfig takes for the type, and holds it to the field's tags.
func respell(text string, typ reflect.Type, tags reflect.StructTag) (string, error) {
	switch reflect.Zero(typ).Interface().(type) {
	case time.Duration:
		d, err := readDuration(text, tags)
		return d.String(), err
	case time.Time:
		var m moment
		err := m.Decode(text)
		return m.at.Format(time.RFC3339Nano), err
	case fs.FileMode:
		mode, err := strconv.ParseUint(text, 8, 9)
		return strconv.FormatUint(mode, 10), require(err == nil, text, "is not a file mode such as 0644")
	case slog.Level:
		text = strings.Replace(Word(text), "warning", "warn", 1)
	}
	switch {
	case isNumber(typ):
		return respellNumber(text, !reflect.Zero(typ).CanFloat(), tags)
	case typ.Kind() == reflect.Bool && !decodesItself(typ):
		on, off := slices.Contains([]string{"true", "yes", "on", "1"}, Word(text)), slices.Contains([]string{"false", "no", "off", "0"}, Word(text))
		return strconv.FormatBool(on), require(on || off, text, "is neither true nor false")
	case tags.Get("oneof") != "":
		return choose(text, tags, func(choice string) bool { return Word(choice) == Word(text) })
	}
	if rule, ok := nameRules[tags.Get("name")]; ok {
		if tags.Get("name") == "subject" {
			text = cmp.Or(strings.TrimSuffix(strings.TrimSuffix(text, ".>"), "."), text)
		}
		return text, require(rule.MatchString(text), text, "is not a valid name: use "+rule.cure)
	}
	return text, nil
}

// respellNumber reads decimals only, where envconfig would read 010 as octal.
func respellNumber(text string, whole bool, tags reflect.StructTag) (string, error) {
	n, sound := parseDecimal(text)
	want, upTo, plain := "a number", " up to ", text
	if whole {
		want, plain, sound = "a whole number", n.RatString(), sound && !strings.ContainsAny(text, ".eE")
	}
	if least, ok := parseDecimal(tags.Get("min")); ok {
		want, upTo, sound = want+" from "+tags.Get("min"), " to ", sound && n.Cmp(least) >= 0
	}
	if most, ok := parseDecimal(tags.Get("max")); ok {
		want, sound = want+upTo+tags.Get("max"), sound && n.Cmp(most) <= 0
	}
	if !sound || tags.Get("oneof") == "" {
		return plain, require(sound, text, "is not "+want)
	}
	_, err := choose(text, tags, func(choice string) bool {
		other, ok := parseDecimal(choice)
		return ok && n.Cmp(other) == 0
	})
	return plain, err
}

var decimal = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)

func parseDecimal(text string) (*big.Rat, bool) {
	if !decimal.MatchString(text) {
		return new(big.Rat), false
	}
	return new(big.Rat).SetString(text)
}

// choose returns the entry of the tag oneof that is the text, or else the first that means the same.
func choose(text string, tags reflect.StructTag, same func(choice string) bool) (string, error) {
	choices := strings.Split(strings.ReplaceAll(tags.Get("oneof"), ", ", ","), ",")
	if slices.Contains(choices, text) {
		return text, nil
	} else if i := slices.IndexFunc(choices, same); i >= 0 {
		return choices[i], nil
	}
	return "", invalid(text, "is not one of "+strings.Join(choices, ", "))
}

var nameRules = map[string]struct {
	*regexp.Regexp
	cure string
}{
	"cluster": {regexp.MustCompile(`^[A-Za-z0-9][\w-]{0,62}$`), "at most 63 letters, digits, _ and -, beginning with a letter or digit"},
	"stream":  {regexp.MustCompile(`^[^\s\pC.*>/\\"']+$`), "no spaces, dots, quotes, wildcards or slashes"},
	"subject": {regexp.MustCompile(`^[^\s\pC.*>"']+(\.[^\s\pC.*>"']+)*$`), "words joined by dots, with no spaces or wildcards"},
	"bucket":  {regexp.MustCompile(`^[\w-]+$`), "letters, digits, _ and -"},
	"topic":   {regexp.MustCompile(`^[\w-][\w.-]{0,237}$`), "at most 238 letters, digits, dots, _ and -, and no dot first"}, // with room for ".checkpoint"
}
