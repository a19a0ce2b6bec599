package client

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"iggybridge/connector/iggy"
)

// The ids of Iggy's errors that have a known cure.
const (
	idInvalidQuery      = 3
	idMissingPermission = 41
	idWrongPassword     = 42
	idInactiveUser      = 47
	idWrongToken        = 53
)

// An APIError is an answer with another HTTP status than 200.
type APIError struct {
	HTTPStatus int
	// ID and Reason are Iggy's own. They are zero if something else answered.
	ID     int
	Reason string

	cure string
}

// newAPIError keeps secrets out of the reason, should the answer echo them.
func newAPIError(status int, body []byte, secrets ...string) *APIError {
	var answer struct {
		ID     int    `json:"id"`
		Reason string `json:"reason"`
	}
	_ = json.Unmarshal(body, &answer) // a proxy's error page leaves both zero
	for _, secret := range secrets {
		if secret != "" {
			quoted, _ := json.Marshal(secret)
			answer.Reason = strings.NewReplacer(secret, "***", strings.Trim(string(quoted), `"`), "***").Replace(answer.Reason)
		}
	}
	e := &APIError{HTTPStatus: status, ID: answer.ID, Reason: fmt.Sprintf("%.200s", answer.Reason)}
	switch {
	case e.ID == idWrongPassword:
		e.cure = "wrong credentials: check the user name and password (BRIDGE_IGGY_USERNAME, BRIDGE_IGGY_PASSWORD)"
	case e.ID == idWrongToken:
		e.cure = "wrong credentials: the personal access token (BRIDGE_IGGY_TOKEN) is unknown or has expired"
	case e.ID == idInactiveUser:
		e.cure = "the user is deactivated: have it made active again, which does not bring back its tokens, or use another user's credentials"
	case e.ID == idMissingPermission:
		e.cure = "missing permission: use root, or give the user the global manage_servers permission"
	case status == http.StatusNotFound && !bytes.Contains(body, []byte("<")):
		e.cure = "the server has no metadata change log: it needs Iggy 0.10 or newer, at its HTTP address (BRIDGE_IGGY_URL), and a gateway before it must pass every path on"
	}
	return e
}

func (e *APIError) Error() string {
	text := fmt.Sprintf("HTTP %d", e.HTTPStatus)
	if e.Reason != "" {
		text += fmt.Sprintf(" %q", e.Reason)
	}
	switch {
	case e.cure != "":
		return e.cure + " (" + text + ")"
	case e.ID == idInvalidQuery:
		return text + ": if the start (BRIDGE_START) is a cursor, check that it is one that Iggy issued"
	case e.HTTPStatus/100 == 3:
		return text + ": redirects are not followed, so give the node's own address"
	case e.ID == 0 && e.Reason == "" && e.HTTPStatus != http.StatusUnauthorized:
		return text + ", without Iggy's own error: a proxy or gateway may have answered in its place"
	}
	return text
}

// Is makes [iggy.ErrRefused] match.
func (e *APIError) Is(target error) bool { return target == iggy.ErrRefused && e.cure != "" }
