package settings

import (
	"cmp"
	"encoding"
	"errors"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/kelseyhightower/envconfig"
)

// decode sets a field from its variable's text. Each entry of a list or map is held to the tags, and blamed, by itself.
func decode(text string, into reflect.Value, tags reflect.StructTag) error {
	switch typ := into.Type(); {
	case !isContainer(typ):
		return decodeOne(text, into, tags)
	case typ.Kind() == reflect.Pointer:
		into.Set(reflect.New(typ.Elem()))
		return decode(text, into.Elem(), tags)
	}
	for _, entry := range comma.Split(text, -1) {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		if err := addEntry(entry, into, tags); err != nil {
			return err
		}
	}
	return require(into.Len() > 0, text, "has no entries")
}

// comma takes the inner quotes of 'a','b' along, whose outer ones have been dropped.
var comma = regexp.MustCompile(`["'”’]\s*,\s*["'“‘]|,`)

func addEntry(text string, to reflect.Value, tags reflect.StructTag) error {
	value := reflect.New(to.Type().Elem()).Elem()
	if to.Kind() == reflect.Slice {
		err := decode(unquoted(text), value, tags)
		to.Set(reflect.Append(to, value))
		return err
	}
	// This does not repeat the entry, which may be a header with a token.
	malformed := errors.New("write it like name:value,name:value, with each name once and without quotes or braces")
	name, text, _ := strings.Cut(text, ":")
	if name, text = strings.TrimSpace(name), unquoted(text); name == "" || text == "" || strings.ContainsAny(name, `{"'“”‘’`) {
		return malformed
	}
	key := reflect.New(to.Type().Key()).Elem()
	if err := cmp.Or(decode(name, key, ""), decode(text, value, tags)); err != nil {
		return err
	}
	if to.IsNil() {
		to.Set(reflect.MakeMap(to.Type()))
	} else if to.MapIndex(key).IsValid() {
		return malformed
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
	if failed, ok := errors.AsType[*envconfig.ParseError](err); ok {
		if err = failed.Err; isNumber(into.Type()) || discloses(err, text) { // a number is too large for its type
			return invalid(text, "is not a valid "+into.Type().String())
		}
	}
	return err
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
	kind := typ.Kind()
	return !decodesItself(typ) && (kind == reflect.Pointer || kind == reflect.Map || kind == reflect.Slice && typ.Elem().Kind() != reflect.Uint8)
}

func isNumber(typ reflect.Type) bool {
	zero := reflect.Zero(typ)
	return !decodesItself(typ) && (zero.CanInt() || zero.CanUint() || zero.CanFloat()) && typ.Kind() != reflect.Uintptr
}
