package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
)

// HasBearer reports whether a request's Authorization header holds the token.
func HasBearer(r *http.Request, token string) bool {
	scheme, offered, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && MatchesSecret(token, offered)
}

// MatchesSecret reports whether what a client offers is the secret, apart from
// space around it. Nothing matches an empty secret.
func MatchesSecret(secret, offered string) bool {
	// Hashes all have one length, so the time taken tells nothing of the secret's.
	want := sha256.Sum256([]byte(secret))
	got := sha256.Sum256([]byte(strings.TrimSpace(offered)))
	return subtle.ConstantTimeCompare(want[:], got[:]) == 1 && secret != ""
}
