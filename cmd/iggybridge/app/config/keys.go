package config

import (
	"fmt"

	"iggybridge/connector/signature"
	"iggybridge/internal/settings"
)

// Trust is all that a command needs in order to check signatures.
type Trust struct {
	TrustedKeysFile settings.File `split_words:"true" desc:"A PEM file of Ed25519 public keys. Questions, verify and routes then accept only the events that one of them signed."`

	// TrustedKeys is what the file held when the settings were read. It is nil if the variable is unset.
	TrustedKeys *signature.Keys `ignored:"true"`
}

// Resolve implements [settings.Resolver].
func (v *Trust) Resolve(r *settings.Reader) {
	v.TrustedKeys = parseFile(r, &v.TrustedKeysFile, signature.ParseKeys)
}

// resolveKeyring must be called after [Trust.Resolve].
func (v *Bridge) resolveKeyring(r *settings.Reader) {
	key := parseFile(r, &v.SigningKeyFile, signature.ParseKey)
	keyring, err := signature.NewKeyring(v.SigningKeyFile.AsSecret().Read, v.TrustedKeysFile.AsSecret().Read)
	if changedMeanwhile := err != nil && r.Err() == nil; changedMeanwhile {
		r.Note(fmt.Errorf("a key file changed while it was read: %w", err))
	}
	if key != nil {
		v.Pipeline.Keys = keyring
	}
	if v.TrustedKeys != nil {
		v.Keyring = keyring
	}
}

// parseFile returns nil if the variable is unset or its file is bad.
func parseFile[T any](r *settings.Reader, file *settings.File, parse func(string) (*T, error)) *T {
	if file.Path() == "" {
		return nil
	}
	text, err := file.AsSecret().Read()
	if err != nil {
		// This is the second read. If the first failed too, that has been reported, and Fail adds nothing.
		r.Fail(file, "it can be read only once, like a pipe: save it as a file")
		return nil
	}
	parsed, err := parse(text)
	if err != nil {
		r.Fail(file, "%v", err)
	}
	return parsed
}
