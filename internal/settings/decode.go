package settings

import (
	"encoding"
	"errors"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/kelseyhightower/envconfig"

	"iggybridge/internal/base/quote"
)

// decode sets a field from its variable's text. Each entry of a list or map is held to the tags, and blamed, by itself.
func decode(text string, into reflect.Value, tags reflect.StructTag) error {
	typ := into.Type()
	if !isContainer(typ) {
		return decodeOne(text, into, tags)
	}
	if typ.Kind() == reflect.Pointer {
		into.Set(reflect.New(typ.Elem()))
		return decode(text, into.Elem(), tags)
	}

	addEntry := addToSlice
	if typ.Kind() == reflect.Map {
		addEntry = addToMap
	}
	for _, entry := range comma.Split(text, -1) {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		if err := addEntry(entry, into, tags); err != nil {
			return err
		}
	}
	if into.Len() == 0 {
		return Invalid(text, "has no entries")
	}
	return nil
}

// comma takes the inner quotes of 'a','b' along, whose outer ones have been dropped.
var comma = regexp.MustCompile(`["'”’]\s*,\s*["'“‘]|,`)

func addToSlice(entry string, slice reflect.Value, tags reflect.StructTag) error {
	value := reflect.New(slice.Type().Elem()).Elem()
	err := decode(Unquoted(entry), value, tags)
	slice.Set(reflect.Append(slice, value))
	return err
}

// errMalformedMap does not repeat the entry, which may be a header with a token.
var errMalformedMap = errors.New("write it like name:value,name:value, with each name once and without quotes or braces")

func addToMap(entry string, to reflect.Value, tags reflect.StructTag) error {
	name, text, _ := strings.Cut(entry, ":")
	name = strings.TrimSpace(name)
	text = Unquoted(text)
	looksLikeJSON := strings.ContainsAny(name, `{"'“”‘’`)
	if name == "" || text == "" || looksLikeJSON {
		return errMalformedMap
	}

	key := reflect.New(to.Type().Key()).Elem()
	if err := decode(name, key, ""); err != nil {
		return err
	}
	value := reflect.New(to.Type().Elem()).Elem()
	if err := decode(text, value, tags); err != nil {
		return err
	}
	if to.IsNil() {
		to.Set(reflect.MakeMap(to.Type()))
	}
	if listedTwice := to.MapIndex(key).IsValid(); listedTwice {
		return errMalformedMap
	}
	to.SetMapIndex(key, value)
	return nil
}

// decodeOne sets a value through envconfig, which knows Go's types and every [envconfig.Decoder].
// Process stops at the first mistake, and would read the value with its quotes. So it is
// given a struct of this one field, with the text as its default, under a name that no variable can have.
func decodeOne(text string, into reflect.Value, tags reflect.StructTag) error {
	plain, err := respell(text, into.Type(), tags)
	if err != nil {
		return err
	}
	spec := reflect.New(reflect.StructOf([]reflect.StructField{
		{Name: "Value", Type: into.Addr().Type(), Tag: reflect.StructTag("default:" + strconv.Quote(plain))},
	}))
	spec.Elem().Field(0).Set(into.Addr())
	err = envconfig.Process("=", spec.Interface())
	failed, ok := errors.AsType[*envconfig.ParseError](err)
	if !ok {
		return err
	}
	outOfRange := isNumber(into.Type()) // respell has found it well formed
	if outOfRange || disclosesSecret(failed.Err, text) {
		return Invalid(text, "is not a valid %s", into.Type())
	}
	return failed.Err
}

// disclosesSecret reports whether the error repeats a value that may hold a
// secret. It can be any library's, so there is only its text to go by.
func disclosesSecret(err error, value string) bool {
	if !quote.MayHoldSecret(value) {
		return false
	}
	start, _, _ := strings.Cut(value, "#") // which is all that url.Parse repeats
	escaped := strings.Trim(strconv.Quote(start), `"`)
	return strings.Contains(err.Error(), start) || strings.Contains(err.Error(), escaped)
}

func decodesItself(typ reflect.Type) bool {
	switch reflect.New(typ).Interface().(type) {
	case envconfig.Decoder, envconfig.Setter, encoding.TextUnmarshaler, encoding.BinaryUnmarshaler:
		return true
	}
	return false
}

// isContainer is true of a pointer, a map and a slice of anything but bytes.
func isContainer(typ reflect.Type) bool {
	if decodesItself(typ) {
		return false
	}
	if typ.Kind() == reflect.Slice {
		return typ.Elem().Kind() != reflect.Uint8
	}
	return typ.Kind() == reflect.Pointer || typ.Kind() == reflect.Map
}

func isNumber(typ reflect.Type) bool {
	if decodesItself(typ) || typ.Kind() == reflect.Uintptr {
		return false
	}
	zero := reflect.Zero(typ)
	return zero.CanInt() || zero.CanUint() || zero.CanFloat()
}
