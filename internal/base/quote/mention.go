package quote

import (
	"strconv"
	"strings"
)

// Mention quotes a value for an error, or says "the value" if it [MayHoldSecret].
func Mention(text string) string {
	if MayHoldSecret(text) {
		return "the value"
	}
	return strconv.Quote(text)
}

// MayHoldSecret reports whether a value may be an address, or two lines of an env file that ran together.
func MayHoldSecret(text string) bool {
	return len(text) > 40 || strings.ContainsAny(text, "=@") || strings.Contains(text, "://")
}
