package rawjson

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// Plain JSON is what Iggy and the bridge nearly always write: no white space, no
// number but whole ones from zero up, and only ASCII that needs no escape. It is
// validated here several times faster than a decoder can, which gets all the rest.

// deepestPlain bounds the recursion.
const deepestPlain = 16

// PlainSize returns the size of the value at the start of b if that is valid and
// plain, and otherwise zero. A number must be followed by a comma or a closing bracket.
func PlainSize(b []byte) int { return plainEnd(b, 0, 0) }

// PlainMembers is like [Members] for a message that is yet to be validated. It
// reports whether that is one plain object, and gives up on any other halfway.
func PlainMembers(message []byte, visit func(name, value []byte)) bool {
	return at(message, 0, '{') && plainObjectEnd(message, 0, 0, visit) == len(message)
}

// plainEnd returns where the value at i ends, or zero.
func plainEnd(b []byte, i, depth int) int {
	if i >= len(b) || depth > deepestPlain {
		return 0
	}
	switch c := b[i]; {
	case c == '"':
		return plainStringEnd(b, i)
	case isDigit(c):
		return plainNumberEnd(b, i)
	case c == '{':
		return plainObjectEnd(b, i, depth, nil)
	case c == '[':
		return plainArrayEnd(b, i, depth)
	case bytes.HasPrefix(b[i:], []byte("false")):
		return i + len("false")
	case bytes.HasPrefix(b[i:], []byte("true")):
		return i + len("true")
	case bytes.HasPrefix(b[i:], []byte("null")):
		return i + len("null")
	}
	return 0
}

func plainNumberEnd(b []byte, i int) int {
	end := i + 1
	if b[i] != '0' { // no digit may follow a leading zero
		for end < len(b) && isDigit(b[end]) {
			end++
		}
	}
	if end < len(b) && endsElement(b[end]) {
		return end
	}
	return 0
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func endsElement(c byte) bool { return c == ',' || c == '}' || c == ']' }

func plainObjectEnd(b []byte, i, depth int, visit func(name, value []byte)) int {
	if at(b, i+1, '}') {
		return i + 2
	}
	for at(b, i+1, '"') { // i is at the brace or the comma before a name
		name := i + 2
		colon := plainStringEnd(b, i+1)
		if colon == 0 || !at(b, colon, ':') {
			return 0
		}
		i = plainEnd(b, colon+1, depth+1)
		if i == 0 {
			return 0
		}
		if visit != nil {
			visit(b[name:colon-1], b[colon+1:i:i])
		}
		if at(b, i, '}') {
			return i + 1
		}
		if !at(b, i, ',') {
			return 0
		}
	}
	return 0
}

func plainArrayEnd(b []byte, i, depth int) int {
	if at(b, i+1, ']') {
		return i + 2
	}
	for {
		i = plainEnd(b, i+1, depth+1)
		if i == 0 {
			return 0
		}
		if at(b, i, ']') {
			return i + 1
		}
		if !at(b, i, ',') {
			return 0
		}
	}
}

func plainStringEnd(b []byte, i int) int {
	closing := skipPlain(b, i+1)
	if at(b, closing, '"') {
		return closing + 1
	}
	return 0
}

func at(b []byte, i int, c byte) bool { return i < len(b) && b[i] == c }

// skipPlain returns the place of the first byte from i on that does not stand for itself in a string.
func skipPlain(b []byte, i int) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(b); i += 8 {
		// Eight bytes at a time. Each term sets the top bit of the first byte of its kind, and of none before that.
		w := binary.LittleEndian.Uint64(b[i:])
		tooLow := w - ones*' '
		tooHigh := (w + ones) | w
		quote := (w ^ ones*'"') - ones
		backslash := (w ^ ones*'\\') - ones
		odd := (tooLow | tooHigh | quote | backslash) & tops
		if odd != 0 {
			return i + bits.TrailingZeros64(odd)/8
		}
	}
	for i < len(b) && isPlain(b[i]) {
		i++
	}
	return i
}

func isPlain(c byte) bool { return c >= ' ' && c <= '~' && c != '"' && c != '\\' }
