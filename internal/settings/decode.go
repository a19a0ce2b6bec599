package settings

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/kelseyhightower/envconfig"
)

// decode sets a field through envconfig, which knows Go's types and every [envconfig.Decoder].
// Process stops at the first mistake, and would read the value with its quotes. So it is
// given a struct of this one field, with the text as its default, under a name that no variable can have.
func decode(text string, field any, tags reflect.StructTag) error {
	typ := reflect.TypeOf(field).Elem()
	plain, err := respell(text, typ, tags)
	if err != nil {
		return err
	}
	spec := reflect.New(reflect.StructOf([]reflect.StructField{
		{Name: "Value", Type: reflect.TypeOf(field), Tag: reflect.StructTag("default:" + strconv.Quote(plain))},
	}))
	spec.Elem().Field(0).Set(reflect.ValueOf(field))
	err = envconfig.Process("=", spec.Interface())
	if failed, ok := errors.AsType[*envconfig.ParseError](err); ok {
		err = failed.Err
	}
	parts := []string{text}
	if typ.Kind() == reflect.Slice || typ.Kind() == reflect.Map {
		parts = append(parts, splitList(plain)...)
	}
	_, unfit := errors.AsType[*strconv.NumError](err) // such as 70000 for a uint16
	if unfit || err != nil && slices.ContainsFunc(parts, func(part string) bool { return discloses(err, part) }) {
		return invalid(text, "is not a valid "+typ.String())
	}
	return err
}

// tidy returns "" for a value that counts as unset.
func tidy(text string, field any) string {
	switch field.(type) {
	case *Secret: // in which spaces between quotes may be meant
		return unquoted(text)
	case *[]string:
		return strings.Join(splitList(unquoted(text)), ",")
	}
	return strings.TrimSpace(unquoted(text))
}

// unquoted drops what an env file leaves around a value: spaces, a CR and one pair of quotes.
func unquoted(text string) string {
	text = strings.TrimSpace(text)
	for _, pair := range [][2]string{{`"`, `"`}, {"'", "'"}, {"“", "”"}, {"‘", "’"}} {
		inner, opened := strings.CutPrefix(text, pair[0])
		if inner, closed := strings.CutSuffix(inner, pair[1]); opened && closed {
			return inner
		}
	}
	return text
}

// Mention quotes a value, unless it may be an address or a run-on line, which can hold a secret.
func Mention(text string) string {
	if len(text) > 40 || strings.ContainsAny(text, "=@") || strings.Contains(text, "://") {
		return "the value"
	}
	return strconv.Quote(text)
}

// discloses reports whether the error repeats a value that [Mention] would not.
func discloses(err error, text string) bool {
	quoted := strconv.Quote(text)
	return Mention(text) != quoted && (strings.Contains(err.Error(), text) || strings.Contains(err.Error(), strings.Trim(quoted, `"`)))
}

// invalid returns an error of which the value is the subject.
func invalid(text, predicate string) error { return errors.New(Mention(text) + " " + predicate) }

func require(ok bool, text, otherwise string) error {
	if ok {
		return nil
	}
	return invalid(text, otherwise)
}

// Word is for a value in which letter case and the kind of dash do not matter.
func Word(text string) string { return strings.ReplaceAll(strings.ToLower(text), "_", "-") }

// splitList splits at commas and spaces. The entries may be quoted one by one.
func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '"' || unicode.IsSpace(r) })
}
