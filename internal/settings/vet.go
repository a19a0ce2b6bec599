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
	if isContainer(typ) {
		keysAreReadable := typ.Kind() != reflect.Map || readable(typ.Key())
		return keysAreReadable && readable(typ.Elem())
	}
	switch typ.Kind() {
	case reflect.String, reflect.Bool, reflect.Slice: // the slice is one of bytes
		return true
	}
	return decodesItself(typ) || isNumber(typ)
}

// suits reports whether the tag is well formed, and applies to a field of this type.
func suits(field reflect.Type, tag, text string) bool {
	if tag == "required" {
		_, err := strconv.ParseBool(text)
		return err == nil
	}
	entry := field
	for isContainer(entry) {
		entry = entry.Elem()
	}
	if entry == reflect.TypeFor[Secret]() {
		return false // its default or choices would be printed
	}
	if tag == "default" {
		// A method Decode may look at the machine, where the default need not hold.
		return decodesItself(entry) || decode(text, reflect.New(field).Elem(), "") == nil
	}
	return suitsAsLimit(entry, tag, text)
}

// suitsAsLimit is for the tags oneof, min and max.
func suitsAsLimit(typ reflect.Type, tag, text string) bool {
	switch typ {
	case reflect.TypeFor[time.Duration]():
		bound, err := human.ParseDuration(text)
		if err != nil || tag == "oneof" {
			return false
		}
		return tag == "min" || bound > 0 // a max of 0 would be taken for none
	case reflect.TypeFor[time.Time](), reflect.TypeFor[fs.FileMode]():
		return false
	}
	if tag == "oneof" {
		return typ.Kind() != reflect.Bool
	}
	_, isDecimal := parseDecimal(text)
	return isDecimal && isNumber(typ)
}
