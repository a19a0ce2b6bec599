package settings

import (
	"fmt"
	"strings"
)

// A Secret is given in its variable, or in the file that the same name with
// _FILE gives. It prints as a placeholder. The zero value is unset.
type Secret struct {
	name, text string
	file       File
}

// Decode implements envconfig.Decoder.
func (s *Secret) Decode(text string) error {
	s.text = text
	return nil
}

// IsSet reports whether the secret was given in either way.
func (s Secret) IsSet() bool { return s.text != "" || s.file.path != "" }

// Read returns the secret, or "" if it is unset. A file is read on every call, so that it can be rotated.
func (s Secret) Read() (string, error) {
	if s.file.path == "" {
		return s.text, nil
	}
	return s.file.read()
}

// ReadTrimmed is [Secret.Read] for a secret that never begins or ends with white space.
func ReadTrimmed(s Secret) (string, error) {
	text, err := s.Read()
	return strings.TrimSpace(text), err
}

// Format keeps the secret out of logs and errors.
func (Secret) Format(out fmt.State, _ rune) { fmt.Fprint(out, "[secret]") }

// origin names the variable that gave the secret.
func (s Secret) origin() string {
	if s.file.path != "" {
		return s.file.name
	}
	return s.name
}
