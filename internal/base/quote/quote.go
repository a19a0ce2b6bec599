// Package quote puts users' text into a line, so that it can neither forge another line nor steer a terminal.
package quote

import (
	"fmt"
	"strconv"
	"strings"
)

// longest bounds a value, in characters. No name is longer.
const longest = 255

// Name is [strconv.Quote], and faster for the usual name.
func Name(name string) string {
	for _, c := range []byte(name) {
		mayNeedEscape := c < ' ' || c > '~' || c == '"' || c == '\\'
		if mayNeedEscape {
			return strconv.Quote(name)
		}
	}
	return `"` + name + `"`
}

// Value is like [Name], and cuts a long text short.
func Value(text string) string {
	if len(text) <= longest {
		return Name(text)
	}
	return fmt.Sprintf("%.*q", longest, text)
}

// Word leaves a number or an identifier as it is, and quotes any other text like [Value].
func Word(text string) string {
	plain := func(c rune) bool { return c == '_' || c >= '0' && c <= '9' || c >= 'a' && c <= 'z' }
	if text == "" || len(text) > longest || strings.TrimFunc(text, plain) != "" {
		return Value(text)
	}
	return text
}
