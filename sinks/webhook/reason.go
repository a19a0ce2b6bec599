package webhook

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// reasonIn returns what an answer's body gives as the reason for a refusal. It may echo a secret.
func reasonIn(body []byte) string {
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) != nil {
		return strings.TrimSpace(string(body))
	}
	for _, name := range []string{"error", "message", "text"} {
		var text string
		if json.Unmarshal(fields[name], &text) == nil && text != "" {
			return text
		}
		var inner struct{ Type string } // as Elasticsearch has it
		if json.Unmarshal(fields[name], &inner) == nil && inner.Type != "" {
			return inner.Type
		}
	}
	return ""
}

var (
	// plainWords has no room for a token, a URL, a line break, or any encoding of them.
	plainWords = regexp.MustCompile(`^[A-Za-z][a-z]{0,15}((_|[,:]? )[A-Za-z][a-z]{0,15}){0,15}\.?$`)
	word       = regexp.MustCompile(`[a-z0-9]+`)
)

// mayShow allows only a few plain words, of which none occurs in a secret.
func (t *target) mayShow(reason string) bool {
	if !plainWords.MatchString(reason) {
		return false
	}
	secretWords := word.FindAllString(strings.ToLower(t.secretText()), -1)
	for _, said := range word.FindAllString(strings.ToLower(reason), -1) {
		if slices.ContainsFunc(secretWords, func(secret string) bool { return overlap(said, secret) }) {
			return false
		}
	}
	return true
}

// overlap also finds an echo that was cut short or run into other text. Short words lie in others by chance.
func overlap(a, b string) bool {
	const shortestPart = 4
	if min(len(a), len(b)) < shortestPart {
		return a == b
	}
	return strings.Contains(a, b) || strings.Contains(b, a)
}

// secretText has each secret both as it was given and as the receiver reads it.
func (t *target) secretText() string {
	password, _ := t.url.User.Password()
	parts := []string{
		t.url.RequestURI(), t.url.Path, t.url.User.Username(), password,
		t.authorization, t.given.Headers, t.given.Body,
	}
	parts = append(parts, t.given.Secrets...)
	for _, values := range t.url.Query() {
		parts = append(parts, values...)
	}
	for _, values := range t.headers {
		parts = append(parts, values...)
	}
	return strings.Join(parts, " ")
}
