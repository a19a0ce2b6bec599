package iggy

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/go-json-experiment/json/jsontext"

	"iggybridge/internal/base/rawjson"
)

// A scanner walks JSON once, validates it and hands out slices of the input.
// Most of a page is plain, which is quick to check. Any other value goes to a decoder.
//
// After its first error every method returns a zero value; end reports that error.
type scanner struct {
	input []byte
	at    int
	err   error

	rest    bytes.Buffer
	decoder jsontext.Decoder
}

func newScanner(input []byte) *scanner { return &scanner{input: input} }

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = err
		s.at = len(s.input)
	}
}

// want fails because something else stands where what should.
func (s *scanner) want(what string) {
	if s.err != nil {
		return
	}
	switch {
	case len(bytes.TrimSpace(s.input)) == 0:
		s.fail(errors.New("it is empty"))
	case s.at == len(s.input):
		s.fail(fmt.Errorf("the JSON is cut short at byte %d", s.at))
	default:
		s.fail(fmt.Errorf("expected %s before byte %d", what, s.at+1))
	}
}

// end returns the first error, or one for input that is left over.
func (s *scanner) end() error {
	s.peek()
	if s.at < len(s.input) {
		s.fail(errors.New("something follows the JSON"))
	}
	return s.err
}

// peek skips white space, and returns the next byte or zero.
func (s *scanner) peek() byte {
	for ; s.at < len(s.input); s.at++ {
		c := s.input[s.at]
		isSpace := c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t')
		if !isSpace {
			return c
		}
	}
	return 0
}

// take moves over c if that comes next.
func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

// more moves over the comma before another element, or else over the closing bracket.
func (s *scanner) more(closing byte) bool {
	if s.take(',') {
		return true
	}
	if !s.take(closing) {
		s.want("a comma")
	}
	return false
}

// object calls member, which must read one value, for each name. It returns the whole object.
func (s *scanner) object(member func(name []byte)) []byte {
	if !s.take('{') {
		s.want("an object")
		return nil
	}
	start := s.at - 1
	for more := !s.take('}'); more; more = s.more('}') {
		name := s.unquoted()
		if name == nil || !s.take(':') {
			s.want("a name and a colon")
		}
		member(name)
	}
	return s.input[start:s.at:s.at]
}

// array calls element, which must read one value, for each element of a page's list.
func (s *scanner) array(element func()) {
	if !s.take('[') {
		if string(s.value()) != "null" {
			s.want("an array")
		}
		return
	}
	count := 0
	for more := !s.take(']'); more; more = s.more(']') {
		if count == MaxLimit {
			s.want("the end of the page")
		}
		element()
		count++
	}
}

// value reads any value, and returns it as it stands in the input.
func (s *scanner) value() []byte {
	s.peek()
	rest := s.input[s.at:]
	size := rawjson.PlainSize(rest)
	if size == 0 {
		size = s.decodedSize(rest)
	}
	if size == 0 {
		return nil
	}
	s.at += size
	return rest[:size:size]
}

// decodedSize has the decoder measure the value at the start of rest. If there is none, it fails and returns zero.
func (s *scanner) decodedSize(rest []byte) int {
	s.rest = *bytes.NewBuffer(rest)
	s.decoder.Reset(&s.rest, jsontext.AllowDuplicateNames(true))
	value, err := s.decoder.ReadValue()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		// The decoder's own message quotes the input, which may echo a secret.
		s.fail(fmt.Errorf("the JSON is invalid, cut short or too deep at byte %d", s.at+int(syntax.ByteOffset)))
		return 0
	}
	if err != nil {
		s.want("a value")
		return 0
	}
	return len(value)
}

// unquoted reads a value, and returns its text if it is a string, or else nil.
func (s *scanner) unquoted() []byte { return rawjson.Unquote(s.value()) }

// text reads a string, or null as the empty one.
func (s *scanner) text() string {
	value := s.value()
	if !bytes.HasPrefix(value, []byte(`"`)) && string(value) != "null" {
		s.want("a string")
	}
	return rawjson.Text(value)
}

func (s *scanner) number() (n uint64) {
	for _, c := range s.value() {
		digit := uint64(c - '0')
		overflows := n > math.MaxUint64/10 || n*10 > math.MaxUint64-digit
		if digit > 9 || overflows {
			s.want("an unsigned 64-bit number")
			return 0
		}
		n = n*10 + digit
	}
	return n
}

func (s *scanner) boolean() bool {
	value := string(s.value())
	if value != "true" && value != "false" {
		s.want("true or false")
	}
	return value == "true"
}
