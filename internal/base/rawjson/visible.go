package rawjson

import (
	"fmt"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Visible returns JSON in which all that could steer a terminal or turn the text's direction is escaped.
// The values stay the same. If there is nothing to escape, the result is text itself.
func Visible(text []byte) []byte {
	var escaped []byte
	copied := 0
	for i := 0; i < len(text); {
		if text[i] <= '~' {
			i++
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		isInvalid := r == utf8.RuneError && size == 1
		if isInvalid || !unicode.IsGraphic(r) {
			escaped = append(escaped, text[copied:i]...)
			for _, unit := range utf16.AppendRune(nil, r) {
				escaped = fmt.Appendf(escaped, `\u%04x`, unit)
			}
			copied = i + size
		}
		i += size
	}
	if escaped == nil {
		return text
	}
	return append(escaped, text[copied:]...)
}
