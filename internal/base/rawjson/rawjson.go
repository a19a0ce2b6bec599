// Package rawjson takes JSON objects apart without decoding or copying their
// values, which keeps every digit and is several times faster than decoding.
//
// Unless a function says otherwise, it is for JSON that has been validated. On
// other input it does not panic, but its results mean nothing.
package rawjson

import (
	"bytes"
	"iter"

	"github.com/go-json-experiment/json/jsontext"
)

// IsObject reports whether value is an object.
func IsObject(value []byte) bool {
	i := skipSpace(value, 0)
	return i < len(value) && value[i] == '{'
}

// Members yields the unquoted names and the raw values of an object, in order.
// Any other value has none.
func Members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		if !IsObject(object) {
			return
		}
		for i := skipSpace(object, 0); i < len(object) && object[i] != '}'; {
			i = skipSpace(object, i+1) // past the brace or the comma
			if !at(object, i, '"') {
				return
			}
			name, nameEnd := readString(object, i)
			colon := skipSpace(object, nameEnd)
			value := skipSpace(object, colon+1)
			end := skipValue(object, value)
			if !yield(name, object[value:end:end]) {
				return
			}
			i = skipSpace(object, end)
		}
	}
}

// Get returns the raw value of an object's member, or nil.
func Get(object []byte, name string) []byte {
	// Most objects are compact, and flat up to the member. A search then beats a walk.
	first := bytes.Index(object, []byte(name))
	if first < 0 && bytes.IndexByte(object, '\\') < 0 {
		return nil
	}
	if isOwnName(object, first, name) {
		value := skipSpace(object, first+len(name)+len(`":`))
		end := skipValue(object, value)
		return object[value:end:end]
	}
	for found, value := range Members(object) {
		if string(found) == name {
			return value
		}
	}
	return nil
}

// isOwnName reports whether the text found at start is surely the name of one of the object's own members.
// It may say no to one that is.
func isOwnName(object []byte, start int, name string) bool {
	end := start + len(name)
	afterColon := end + len(`":`)
	if start < len(`{"`) || afterColon >= len(object) || object[0] != '{' {
		return false
	}
	// No letter can follow a string, so a quote before a letter opens one.
	beginsWithLetter := name != "" && name[0] >= 'a' && name[0] <= 'z'
	quoted := beginsWithLetter && object[start-1] == '"' && string(object[end:afterColon]) == `":`
	beginsMember := start == len(`{"`) || object[start-2] == ','
	if !quoted || !beginsMember {
		return false
	}
	mayBeNested := bytes.IndexByte(object[1:start], '{') >= 0
	return !mayBeNested
}

// Text returns the text of a string, and "" for any other value.
func Text(value []byte) string { return string(Unquote(value)) }

// Equal compares two texts as JSON values. Nil equals only nil.
func Equal(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	if !mayBeRespelled(a, b) {
		return false
	}
	x, y := jsontext.Value(a).Clone(), jsontext.Value(b).Clone()
	keepDigits := jsontext.CanonicalizeRawInts(false)
	if err := x.Canonicalize(keepDigits); err != nil {
		return false
	}
	if err := y.Canonicalize(keepDigits); err != nil {
		return false
	}
	return bytes.Equal(x, y)
}

// mayBeRespelled reports whether two texts that differ could still be one value. Finding out is slow.
func mayBeRespelled(a, b []byte) bool {
	if hasOneSpelling(a) {
		return !hasOneSpelling(b) && !IsObject(b)
	}
	return !IsObject(a) || !hasOneSpelling(b)
}

// hasOneSpelling reports whether value is a literal, a whole number or a plain string, written as it nearly always is.
func hasOneSpelling(value []byte) bool {
	switch string(value) {
	case "", "null", "true", "false":
		return true
	}
	if value[0] == '"' {
		return plainStringEnd(value, 0) == len(value)
	}
	return len(bytes.TrimLeft(value, "0123456789")) == 0
}

// AppendText appends text as a JSON string, with invalid UTF-8 replaced.
func AppendText[T string | []byte](b []byte, text T) []byte {
	quoted := append(b, '"') //nolint:gocritic // b still marks where the string begins
	quoted = append(quoted, text...)
	quoted = append(quoted, '"')
	needsEscapes := skipPlain(quoted, len(b)+1) != len(quoted)-1
	if needsEscapes {
		quoted, _ = jsontext.AppendQuote(quoted[:len(b)], text) // its only error is for what it replaces
	}
	return quoted
}

// Unquote returns the text of a string, which may share its memory, and nil for any other value.
func Unquote(value []byte) []byte {
	if len(value) < 2 || value[0] != '"' {
		return nil
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, value) // invalid UTF-8 is replaced
	return text
}

func skipSpace(b []byte, i int) int {
	for i < len(b) && b[i] <= ' ' {
		i++
	}
	return min(i, len(b))
}

// readString returns the text of the string at i, and where that ends.
func readString(b []byte, i int) (text []byte, end int) {
	end = skipPlain(b, i+1)
	if at(b, end, '"') {
		return b[i+1 : end], end + 1
	}
	end = skipString(b, i)
	return Unquote(b[i:end]), end
}

func skipString(b []byte, i int) int {
	for i = skipPlain(b, i+1); i < len(b); i = skipPlain(b, i+1) {
		switch b[i] {
		case '"':
			return i + 1
		case '\\':
			i++
		}
	}
	return len(b)
}

func skipValue(b []byte, i int) int {
	for depth := 0; i < len(b); {
		switch c := b[i]; {
		case c == '"':
			i = skipString(b, i)
			continue
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == ',' || c == '}' || c <= ' '):
			return i
		case c == '}' || c == ']':
			depth--
		}
		i++
	}
	return len(b)
}
