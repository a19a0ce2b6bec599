package config

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"iggybridge/internal/settings"
)

const shortestToken = 16

var errShortToken = fmt.Errorf(`the token has fewer than %d characters, so it could be guessed: make one with "openssl rand -hex 24"`, shortestToken)

// TokenOf returns a function that reads a token of the admin server, or "" if that is unset.
// It checks the length each time, since a file can be replaced while the bridge runs.
func TokenOf(secret settings.Secret) func() (string, error) {
	return func() (string, error) {
		token, err := settings.ReadTrimmed(secret)
		if err == nil && secret.IsSet() && utf8.RuneCountInString(token) < shortestToken {
			return "", errShortToken
		}
		return token, err
	}
}

// checkToken leaves a file that cannot be read to the reader, which reports it.
func checkToken(r *settings.Reader, secret *settings.Secret) {
	if _, err := TokenOf(*secret)(); errors.Is(err, errShortToken) {
		r.Note(fmt.Errorf("%s: %w", r.GivenAs(secret), err))
	}
}
