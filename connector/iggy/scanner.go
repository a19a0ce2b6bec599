package iggy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// A scanner walks JSON once, validates it and hands out slices of the input.
// After its first error every method returns a zero value; end reports that error.
type scanner struct {
	input []byte
	dec   *jsontext.Decoder
	err   error
}

func newScanner(input []byte) *scanner {
	return &scanner{input: input, dec: jsontext.NewDecoder(bytes.NewBuffer(input), jsontext.AllowDuplicateNames(true))}
}

func (s *scanner) fail(err error) {
	if s.err != nil || err == nil {
		return
	}
	// The decoder's own message quotes the input, which may echo a secret.
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = fmt.Errorf("the JSON is invalid, cut short or too deep at byte %d", syntax.ByteOffset)
	} else if errors.Is(err, io.EOF) {
		err = errors.New("it is empty")
	}
	s.err = err
}

func (s *scanner) want(what string) {
	s.fail(fmt.Errorf("expected %s before byte %d", what, s.dec.InputOffset()))
}

// end returns the first error, or one for input that is left over.
func (s *scanner) end() error {
	if s.err == nil && len(bytes.TrimSpace(s.input[s.dec.InputOffset():])) > 0 {
		s.fail(errors.New("something follows the JSON"))
	}
	return s.err
}

func (s *scanner) token() jsontext.Kind {
	if s.err != nil {
		return jsontext.KindInvalid
	}
	token, err := s.dec.ReadToken()
	s.fail(err)
	return token.Kind()
}

// object calls member, which must read one value, for each name. It returns the whole object.
func (s *scanner) object(member func(name []byte)) []byte {
	if s.token() != '{' {
		s.want("an object")
		return nil
	}
	start := s.dec.InputOffset() - 1
	for s.err == nil && s.dec.PeekKind() != '}' {
		member(unquote(s.value()))
	}
	s.token()
	end := s.dec.InputOffset()
	return s.input[start:end:end]
}

// array calls element, which must read one value, for each element of a page's list.
func (s *scanner) array(element func()) {
	switch s.token() {
	case 'n':
	case '[':
		for n := 0; s.err == nil && s.dec.PeekKind() != ']'; n++ {
			if n == MaxLimit {
				s.want("the end of the page")
			}
			element()
		}
		s.token()
	default:
		s.want("an array")
	}
}

func (s *scanner) value() []byte {
	if s.err != nil {
		return nil
	}
	value, err := s.dec.ReadValue()
	s.fail(err)
	end := int(s.dec.InputOffset())
	return s.input[end-len(value) : end]
}

// text reads a string, or null as the empty one.
func (s *scanner) text() string {
	value := s.value()
	if !bytes.HasPrefix(value, []byte(`"`)) && string(value) != "null" {
		s.want("a string")
	}
	return string(unquote(value))
}

func (s *scanner) number() uint64 {
	n, err := strconv.ParseUint(string(s.value()), 10, 64)
	if err != nil {
		s.want("an unsigned 64-bit number")
	}
	return n
}

func (s *scanner) boolean() bool {
	kind := s.token()
	if kind != 't' && kind != 'f' {
		s.want("true or false")
	}
	return kind == 't'
}

// unquote returns the text of a valid JSON string, and nil for any other value.
func unquote(value []byte) []byte {
	if len(value) < 2 || value[0] != '"' {
		return nil
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, value) // the decoder has validated it
	return text
}
