package mirror

import (
	"bytes"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// An object is a JSON object whose values stay raw and in order.
type object []field

type field struct {
	name  string
	value []byte
}

func parseObject(raw []byte) (object, error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true))
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '{' {
		return nil, errors.New("not a JSON object")
	}
	o := make(object, 0, 16)
	for dec.PeekKind() != '}' {
		token, err := dec.ReadToken()
		if err != nil {
			return nil, err
		}
		name := token.String()
		value, err := dec.ReadValue()
		if err != nil {
			return nil, err
		}
		end := int(dec.InputOffset())
		o = append(o, field{name, raw[end-len(value) : end]})
	}
	return o, nil
}

func (o object) get(name string) []byte {
	for _, f := range o {
		if f.name == name {
			return f.value
		}
	}
	return nil
}

// with returns a copy of o in which name has this value.
func (o object) with(name string, value []byte) object {
	o = slices.Clone(o)
	if i := slices.IndexFunc(o, func(f field) bool { return f.name == name }); i >= 0 {
		o[i].value = value
		return o
	}
	return append(o, field{name, value})
}

func (o object) without(names ...string) object {
	return slices.DeleteFunc(slices.Clone(o), func(f field) bool { return slices.Contains(names, f.name) })
}

func (o object) only(names ...string) object {
	return slices.DeleteFunc(slices.Clone(o), func(f field) bool { return !slices.Contains(names, f.name) })
}

func (o object) encode() []byte {
	size := 2
	for _, f := range o {
		size += len(f.name) + len(f.value) + len(`"":,`)
	}
	b := append(make([]byte, 0, size), '{')
	for i, f := range o {
		if i > 0 {
			b = append(b, ',')
		}
		b, _ = jsontext.AppendQuote(b, f.name) // it was valid when it was read
		b = append(append(b, ':'), f.value...)
	}
	return append(b, '}')
}

// sameValue compares two JSON texts as values, keeping every digit of an integer.
func sameValue(a, b []byte) bool {
	if a == nil || b == nil {
		return false
	}
	x, y := jsontext.Value(a).Clone(), jsontext.Value(b).Clone()
	exact := jsontext.CanonicalizeRawInts(false)
	return x.Canonicalize(exact) == nil && y.Canonicalize(exact) == nil && bytes.Equal(x, y)
}
