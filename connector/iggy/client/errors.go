package client

import (
	"bytes"
	"encoding/json"
	"errors"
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

// afterAnUpgrade is the likely cause when credentials that have worked are refused.
const afterAnUpgrade = ". An upgrade of Iggy that wipes its storage removes every user and token, " +
	"so after one create the bridge's again, with the manage_servers permission"

// An apiError is an answer with another HTTP status than 200.
type apiError struct {
	status int
	// id and reason are Iggy's own. They are zero if something else answered.
	id     int
	reason string
	// cure is set if only an operator can help.
	cure string
}

// newAPIError keeps the request's secrets out of the reason, should the answer echo them.
func newAPIError(r request, status int, body []byte) *apiError {
	var answer struct {
		ID     int    `json:"id"`
		Reason string `json:"reason"`
	}
	_ = json.Unmarshal(body, &answer) // a proxy's error page leaves both zero
	return &apiError{
		status: status,
		id:     answer.ID,
		reason: fmt.Sprintf("%.200s", redact(answer.Reason, r.secrets)),
		cure:   cureOfRefusal(r, status, answer.ID, body),
	}
}

// redact hides each secret, as it is and as JSON writes it.
func redact(text string, secrets []string) string {
	for _, secret := range secrets {
		if secret == "" {
			continue
		}
		quoted, _ := json.Marshal(secret) // a string cannot fail
		escaped := strings.Trim(string(quoted), `"`)
		text = strings.NewReplacer(secret, "***", escaped, "***").Replace(text)
	}
	return text
}

// cureOfRefusal returns "" for an answer that is no refusal.
func cureOfRefusal(r request, status, id int, body []byte) string {
	switch id {
	case idWrongPassword:
		return "wrong credentials: check the user name and password (BRIDGE_IGGY_USERNAME, BRIDGE_IGGY_PASSWORD)" + afterAnUpgrade
	case idWrongToken:
		return "wrong credentials: the personal access token (BRIDGE_IGGY_TOKEN) is unknown or has expired" + afterAnUpgrade
	case idInactiveUser:
		return "the user is deactivated: have it made active again, which does not bring back its tokens, or use another user's credentials"
	case idMissingPermission:
		return "missing permission: use root, or give the user the global manage_servers permission"
	}
	isProxysPage := bytes.Contains(body, []byte("<"))
	if status == http.StatusNotFound && !isProxysPage {
		return cureOfNotFound(r, body)
	}
	return ""
}

// cureOfNotFound blames Iggy's version only for the answer that an older Iggy gives, which is empty.
func cureOfNotFound(r request, body []byte) string {
	path, _, _ := strings.Cut(r.path, "?")
	isLogin := r.bearer == ""
	if isLogin || len(body) > 0 {
		return "a gateway or another service has answered in Iggy's place: give the address of Iggy's HTTP API (BRIDGE_IGGY_URL), " +
			"or have the gateway pass " + path + " on"
	}
	return "the server has no metadata change log: it needs Iggy 0.10 or newer, and a gateway before it must pass " + path + " on"
}

func (e *apiError) Error() string {
	text := fmt.Sprintf("HTTP %d", e.status)
	if e.reason != "" {
		text += fmt.Sprintf(" %q", e.reason)
	}
	switch {
	case e.cure != "":
		return e.cure + " (" + text + ")"
	case e.id == idInvalidQuery:
		return text + ": if the start (BRIDGE_START) is a cursor, check that it is one that Iggy issued"
	case e.status/100 == 3:
		return text + ": redirects are not followed, so give the node's own address"
	case e.id == 0 && e.reason == "" && e.status != http.StatusUnauthorized:
		return text + ", without Iggy's own error: a proxy or gateway may have answered in its place"
	}
	return text
}

// Is makes [iggy.ErrRefused] match.
func (e *apiError) Is(target error) bool { return target == iggy.ErrRefused && e.cure != "" }

func isUnauthorized(err error) bool {
	api, ok := errors.AsType[*apiError](err)
	return ok && api.status == http.StatusUnauthorized
}

// A loneRefusalError is one node's refusal, while another may only be starting.
// It does not unwrap, so that callers do not take it for [iggy.ErrRefused] and give up.
type loneRefusalError struct{ refusal error }

func (e loneRefusalError) Error() string { return e.refusal.Error() }
