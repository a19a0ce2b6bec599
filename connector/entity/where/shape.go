package where

import (
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"

	"iggybridge/connector/iggy"
)

// A class is a set of types whose values can be equal. It is named as in a message.
type class string

const (
	anyClass      class = "any value"
	nullClass     class = "null"
	boolClass     class = "a bool"
	numberClass   class = "a number"
	textClass     class = "a string"
	listClass     class = "a list"
	mapClass      class = "a map"
	optionalClass class = "an optional"
	otherClass    class = "a time, a duration, bytes or a type"
)

// A shape is what is known of a value before any event: it has one of these forms.
// An empty one is that of a value that never comes, such as an element of [].
type shape []*form

// A form is one thing that a value may be.
type form struct {
	class class
	// name is set for a part of the event.
	name string
	// literal is the id of the node where the value is written out, if a typo in it would matter.
	literal int64
	// texts, if set, are the only values that a string can have.
	texts []string
	// isPointer marks a JSON Pointer, which begins with a slash.
	isPointer bool
	// owners gives the group without which a feed never has one of those texts.
	owners map[string]iggy.Groups

	// elements is for a list, an optional, and the values of a map under computed keys.
	elements shape
	keys     shape
	fields   map[string]shape
	// unlisted is for the fields of a map that are not among fields. It is empty if there can be none.
	unlisted shape
}

var (
	anything  = shape{{class: anyClass}}
	null      = shape{{class: nullClass}}
	anyBool   = shape{{class: boolClass}}
	anyNumber = shape{{class: numberClass}}
	anyText   = shape{{class: textClass}}
	pointer   = shape{{class: textClass, isPointer: true}}
)

// maxForms keeps the inspection quick. Of a value with more, nothing is assumed.
const maxForms = 512

func union(shapes ...shape) (all shape) {
	seen := map[*form]bool{}
	for _, s := range shapes {
		for _, f := range s {
			if !seen[f] {
				seen[f] = true
				all = append(all, f)
			}
		}
		if len(all) > maxForms {
			return anything
		}
	}
	return all
}

func oneOf(name string, texts ...string) shape {
	return shape{{class: textClass, name: name, texts: texts}}
}

func listOf(elements shape) shape { return shape{{class: listClass, elements: elements}} }

func optionalOf(value shape) shape { return shape{{class: optionalClass, elements: value}} }

// closedMap is a map that can have only these fields.
func closedMap(name string, fields map[string]shape) shape {
	names := slices.Sorted(maps.Keys(fields))
	var values shape
	for _, field := range names {
		values = union(values, fields[field])
	}
	return shape{{class: mapClass, name: name, fields: fields, elements: values, keys: oneOf("a field of "+name, names...)}}
}

// openMap is a map that can have other fields too.
func openMap(fields map[string]shape, unlisted shape) shape {
	return shape{{class: mapClass, fields: fields, elements: unlisted, unlisted: unlisted, keys: anyText}}
}

// shapeOf is for a value of which only CEL's type is known.
func shapeOf(t *types.Type) shape {
	switch t.Kind() {
	case types.NullTypeKind:
		return null
	case types.BoolKind:
		return anyBool
	case types.IntKind, types.UintKind, types.DoubleKind:
		return anyNumber
	case types.StringKind:
		return anyText
	case types.ListKind:
		return listOf(shapeOf(t.Parameters()[0]))
	case types.TimestampKind, types.DurationKind, types.BytesKind, types.TypeKind:
		return shape{{class: otherClass}}
	}
	return anything
}

// mayBe reports whether a value of this shape can be of one of the classes.
func (s shape) mayBe(classes ...class) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(f *form) bool {
		return f.class == anyClass || slices.Contains(classes, f.class)
	})
}

func (s shape) sharesClass(other shape) bool {
	var classes []class
	for _, f := range other {
		if !slices.Contains(classes, f.class) {
			classes = append(classes, f.class)
		}
	}
	return len(other) == 0 || slices.Contains(classes, anyClass) || s.mayBe(classes...)
}

// inside returns the shape of what the lists, maps or optionals among s hold.
func (s shape) inside(container class) shape {
	var parts []shape
	for _, f := range s {
		switch f.class {
		case anyClass:
			return anything
		case container:
			parts = append(parts, f.elements)
		}
	}
	return union(parts...)
}

func (s shape) keys() shape {
	var parts []shape
	for _, f := range s {
		parts = append(parts, f.keys)
	}
	return union(parts...)
}

// members returns the shape of what "in" finds and a loop visits: a list's elements, or a map's keys.
func (s shape) members() shape { return union(s.inside(listClass), s.keys()) }

func (s shape) hasLiteral() bool {
	return slices.ContainsFunc(s, func(f *form) bool { return f.literal != 0 })
}

// asDefault is for a constant that stands in for a missing value, and so may well be meant to equal nothing.
func (s shape) asDefault() (plain shape) {
	for _, f := range s {
		if f.literal != 0 {
			f = &form{class: f.class, texts: f.texts}
		}
		plain = append(plain, f)
	}
	return plain
}

func (s shape) String() string {
	var classes []string
	for _, f := range s {
		if !slices.Contains(classes, string(f.class)) {
			classes = append(classes, string(f.class))
		}
	}
	return strings.Join(classes, " or ")
}
