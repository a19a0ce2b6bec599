package settings

import (
	"cmp"
	"encoding"
	"errors"
	"log/slog"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kelseyhightower/envconfig"
)

// respell turns what people type into what envconfig takes for the type, and holds it to the field's tags.
func respell(text string, typ reflect.Type, tags reflect.StructTag) (string, error) {
	switch reflect.New(typ).Interface().(type) {
	case *time.Duration:
		d, err := durationWithin(text, tags)
		return d.String(), err
	case *slog.Level:
		return respellWord(strings.Replace(Word(text), "warning", "warn", 1), tags)
	case envconfig.Decoder, envconfig.Setter, encoding.TextUnmarshaler, encoding.BinaryUnmarshaler, *[]byte:
		return respellWord(text, tags)
	}
	switch zero := reflect.Zero(typ); {
	case typ.Kind() == reflect.Pointer:
		return respell(text, typ.Elem(), tags)
	case typ.Kind() == reflect.Slice:
		return respellList(text, typ, tags)
	case typ.Kind() == reflect.Map:
		return respellMap(text, typ, tags)
	case typ.Kind() == reflect.Bool:
		on, off := slices.Contains([]string{"true", "yes", "on", "1"}, Word(text)), slices.Contains([]string{"false", "no", "off", "0"}, Word(text))
		return strconv.FormatBool(on), require(on || off, text, "is neither true nor false")
	case (zero.CanInt() || zero.CanUint() || zero.CanFloat()) && tags.Get("oneof") == "":
		return respellNumber(text, !zero.CanFloat(), tags)
	}
	return respellWord(text, tags)
}

func respellList(text string, typ reflect.Type, tags reflect.StructTag) (_ string, err error) {
	entries := splitList(text)
	for i := range entries {
		if entries[i], err = respell(entries[i], typ.Elem(), tags); err != nil {
			return "", err
		}
	}
	return strings.Join(entries, ","), require(len(entries) > 0, text, "has no entries")
}

// respellMap holds the values to the tags. It does not repeat a malformed entry, which may be a header with a token.
func respellMap(text string, typ reflect.Type, tags reflect.StructTag) (string, error) {
	var names, entries []string
	for entry := range strings.SplitSeq(strings.Trim(text, ", "), ",") {
		name, value, _ := strings.Cut(entry, ":")
		name, nameErr := respell(unquoted(name), typ.Key(), "")
		value, valueErr := respell(unquoted(value), typ.Elem(), tags)
		if strings.Count(entry, ":") != 1 || slices.Contains(names, name) {
			return "", errors.New("write it like name:value,name:value: each name once, and no other colon or comma")
		} else if err := cmp.Or(nameErr, valueErr); err != nil {
			return "", err
		}
		names, entries = append(names, name), append(entries, name+":"+value)
	}
	return strings.Join(entries, ","), nil
}

var decimal = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)

// respellNumber reads decimals only, where envconfig would read 010 as octal.
func respellNumber(text string, whole bool, tags reflect.StructTag) (string, error) {
	want, upTo := "a number", " up to "
	n, sound := new(big.Rat), decimal.MatchString(text)
	if sound {
		n.SetString(text)
	}
	plain := text
	if whole {
		want, plain, sound = "a whole number", n.RatString(), sound && !strings.ContainsAny(text, ".eE")
	}
	if least, ok := new(big.Rat).SetString(tags.Get("min")); ok {
		want, upTo, sound = want+" from "+tags.Get("min"), " to ", sound && n.Cmp(least) >= 0
	}
	if most, ok := new(big.Rat).SetString(tags.Get("max")); ok {
		want, sound = want+upTo+tags.Get("max"), sound && n.Cmp(most) <= 0
	}
	return plain, require(sound, text, "is not "+want)
}

// respellWord holds a text to the tags name and oneof. A choice is spelt as its tag has it.
func respellWord(text string, tags reflect.StructTag) (string, error) {
	if rule, ok := nameRules[tags.Get("name")]; ok {
		if tags.Get("name") == "subject" {
			text = cmp.Or(strings.TrimSuffix(strings.TrimSuffix(text, ".>"), "."), text)
		}
		return text, require(rule.MatchString(text), text, "is not a valid name: use "+rule.cure)
	}
	choices := splitList(tags.Get("oneof"))
	if len(choices) == 0 || slices.Contains(choices, text) {
		return text, nil
	} else if i := slices.IndexFunc(choices, func(choice string) bool { return Word(choice) == Word(text) }); i >= 0 {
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
