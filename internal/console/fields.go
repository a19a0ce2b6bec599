package console

import (
	"bytes"
	"slices"
	"strings"

	"iggybridge/connector/entity"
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

// fieldsOf lays an entity's two items side by side, of which one may be nil. If they have
// too many fields, those that differ are kept first.
func fieldsOf(c *entity.Change) (fields []field, omitted int) {
	// Permissions are stored by id, and the grants tell of them by name.
	hasGrants := len(c.Granted)+len(c.Revoked) > 0
	all := slices.DeleteFunc(appendFields(nil, "", c.Before, c.After), func(f field) bool {
		return strings.HasPrefix(f.Path, "permissions.") && (hasGrants || !f.Differs)
	})
	if len(all) <= mostFields {
		return all, 0
	}
	var differing, same []field
	for _, f := range all {
		if f.Differs {
			differing = append(differing, f)
		} else {
			same = append(same, f)
		}
	}
	kept := slices.Concat(differing, same)[:mostFields]
	return slices.Clone(kept), len(all) - mostFields // the clone lets go of the others
}

// appendFields adds the rows for the two values at a path.
func appendFields(fields []field, path string, before, after []byte) []field {
	if row, ok := optionField(path, before, after); ok {
		return append(fields, row)
	}
	if areObjects(before, after) {
		return appendMembers(fields, path, before, after)
	}
	if path == "" || path == "group" {
		return fields
	}
	flagStaysOff := strings.HasPrefix(path, "permissions.") && isOff(before) && isOff(after)
	if flagStaysOff {
		return fields // most do, and would hide those that are on
	}
	return append(fields, field{
		Path:    visible(path),
		Before:  visible(string(before)),
		After:   visible(string(after)),
		Differs: !rawjson.Equal(before, after),
	})
}

// areObjects reports whether both values are objects, or one is and the other is absent.
func areObjects(a, b []byte) bool {
	if rawjson.IsObject(a) {
		return rawjson.IsObject(b) || isAbsent(b)
	}
	return isAbsent(a) && rawjson.IsObject(b)
}

func isAbsent(value []byte) bool { return value == nil || string(value) == "null" }

func isOff(value []byte) bool { return isAbsent(value) || string(value) == "false" }

// appendMembers adds the rows for the members of two objects, with those that are new last.
func appendMembers(fields []field, path string, before, after []byte) []field {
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
	wordsHideIt := differs && from == to
	if !fromOK || !toOK || wordsHideIt {
		return field{}, false
	}
	return field{Path: visible(path), Before: from, After: to, Differs: differs}, true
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
