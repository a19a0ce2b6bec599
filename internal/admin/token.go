package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"
)

// MatchesSecret reports whether what a client offers is the secret, apart from
// space around it. Nothing matches an empty secret.
func MatchesSecret(secret, offered string) bool {
	// Hashes all have one length, so the time taken tells nothing of the secret's.
	want := sha256.Sum256([]byte(secret))
	got := sha256.Sum256([]byte(strings.TrimSpace(offered)))
	return subtle.ConstantTimeCompare(want[:], got[:]) == 1 && secret != ""
}

// admits refuses a request that lacks the admin token.
func (b Bridge) admits(w http.ResponseWriter, r *http.Request) bool {
	code, err := b.authorize(r)
	if err != nil {
		w.Header().Set("WWW-Authenticate", "Bearer")
		reply(w, code, err.Error())
	}
	return err == nil
}

// authorize returns the status code and the reason with which to refuse a request, if it must be.
func (b Bridge) authorize(r *http.Request) (code int, err error) {
	token, err := b.Token()
	if err != nil {
		return http.StatusForbidden, err
	}
	token = strings.TrimSpace(token)
	if token == "" {
		return http.StatusForbidden, errors.New("requests to rebuild or skip are off: set BRIDGE_ADMIN_TOKEN")
	}
	if !b.guesses.HasBearer(r, token) {
		return http.StatusUnauthorized, errors.New(`send the header "Authorization: Bearer" with the value of BRIDGE_ADMIN_TOKEN`)
	}
	return 0, nil
}
