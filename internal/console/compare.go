package console

import (
	"bytes"
	"slices"
	"strings"

	"iggybridge/connector/iggy/option"
	"iggybridge/internal/base/rawjson"
)

// A field is one value of an item, as JSON, or one option, in words. A side is empty where the item lacks it.
type field struct {
	Path, Before, After string
	Differs             bool
}

// mostFields bounds what one entry shows.
const mostFields = 40

// compare lays two items side by side, of which one may be nil. If they have
// too many fields, those that differ are kept first.
func compare(before, after []byte) (fields []field, omitted int) {
	fields = appendFields(nil, "", before, after)
	if omitted = len(fields) - mostFields; omitted <= 0 {
		return fields, 0
	}
	differs := func(f field) bool { return f.Differs }
	same := slices.DeleteFunc(slices.Clone(fields), differs)
	fields = slices.DeleteFunc(fields, func(f field) bool { return !f.Differs })
	return slices.Clone(append(fields, same...)[:mostFields]), omitted
}

func appendFields(fields []field, path string, before, after []byte) []field {
	if row, ok := optionField(path, before, after); ok {
		return append(fields, row)
	}
	opens := func(value []byte) bool { return value == nil || rawjson.IsObject(value) || string(value) == "null" }
	if !opens(before) || !opens(after) || !rawjson.IsObject(before) && !rawjson.IsObject(after) {
		unset := func(value []byte) bool { return value == nil || string(value) == "false" || string(value) == "null" }
		if path == "" || path == "group" || strings.HasPrefix(path, "permissions.") && unset(before) && unset(after) {
			return fields // most flags are off, and would hide those that are on
		}
		return append(fields, field{visible(path), visible(string(before)), visible(string(after)), !rawjson.Equal(before, after)})
	}
	if path != "" {
		path += "."
	}
	unmatched := map[string][]byte{}
	for name, value := range rawjson.Members(after) {
		unmatched[string(name)] = value
	}
	for name, value := range rawjson.Members(before) {
		fields = appendFields(fields, path+string(name), value, unmatched[string(name)])
		delete(unmatched, string(name))
	}
	for name, value := range rawjson.Members(after) {
		if unmatched[string(name)] != nil {
			fields = appendFields(fields, path+string(name), nil, value)
		}
	}
	return fields
}

// optionField puts an option in one row. It declines anything else, and an option whose difference the words would hide.
func optionField(path string, before, after []byte) (row field, ok bool) {
	name, isOption := strings.CutPrefix(path, "options.")
	if !isOption {
		return field{}, false
	}
	from, fromOK := wordOption(name, before)
	to, toOK := wordOption(name, after)
	differs := !rawjson.Equal(before, after)
	hidden := differs && from == to
	return field{visible(path), from, to, differs}, fromOK && toOK && !hidden
}

// wordOption fails if the option has no value in text. One that is absent has no words.
func wordOption(name string, stored []byte) (words string, ok bool) {
	if stored == nil {
		return "", true
	}
	value := rawjson.Get(stored, "value")
	if !bytes.HasPrefix(value, []byte(`"`)) {
		return "", false
	}
	words = visible(option.Word(name, rawjson.Text(value)))
	if string(rawjson.Get(stored, "explicit")) == "false" {
		words += " (default)"
	}
	return words, true
}
