package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"strconv"
	"time"

	"iggybridge/internal/base/human"
)

// Vet names each type and tag in the struct that spec points to which reading it would pass over in silence.
func Vet(prefix string, spec any) error {
	if typ := reflect.TypeOf(spec).Elem(); typ.Kind() != reflect.Struct {
		return fmt.Errorf("the settings under %s_ have the type %s: make them a struct", prefix, typ)
	}
	var flaws []error
	for _, v := range variablesOf(prefix, spec) {
		typ := reflect.TypeOf(v.field).Elem()
		if !readable(typ) {
			flaws = append(flaws, fmt.Errorf("%s: no variable can give the type %s: use another, or give this one a method Decode", v.name, typ))
			continue
		}
		for _, tag := range []string{"default", "required", "oneof", "min", "max"} {
			if text := v.tags.Get(tag); text != "" && !suits(typ, tag, text) {
				flaws = append(flaws, fmt.Errorf("%s: its tag %s is malformed, or does not apply to the type %s: correct or remove it", v.name, tag, typ))
			}
		}
	}
	return errors.Join(flaws...)
}

func readable(typ reflect.Type) bool {
	kind := typ.Kind()
	if isContainer(typ) {
		return readable(typ.Elem()) && (kind != reflect.Map || readable(typ.Key()))
	}
	return decodesItself(typ) || isNumber(typ) || kind == reflect.String || kind == reflect.Bool || kind == reflect.Slice
}

func suits(field reflect.Type, tag, text string) bool {
	typ := field
	for isContainer(typ) {
		typ = typ.Elem()
	}
	switch {
	case tag == "required":
		_, err := strconv.ParseBool(text)
		return err == nil
	case typ == reflect.TypeFor[Secret](): // whose default or choices would be printed
		return false
	case tag == "default": // a method Decode may look at the machine, where the default need not hold
		return decodesItself(typ) || decode(text, reflect.New(field).Elem(), "") == nil
	}
	switch reflect.Zero(typ).Interface().(type) {
	case time.Duration:
		bound, err := human.ParseDuration(text)
		return err == nil && (tag == "min" || tag == "max" && bound > 0)
	case time.Time, fs.FileMode:
		return false
	}
	if tag == "oneof" {
		return typ.Kind() != reflect.Bool
	}
	_, ok := parseDecimal(text)
	return ok && isNumber(typ)
}
