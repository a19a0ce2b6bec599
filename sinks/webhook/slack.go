package webhook

import (
	"net/http"
	"strings"
)

var slack = chatService{
	limit:   4000, // Slack splits a longer text, and drops what exceeds 40,000
	size:    sizeWithBreak,
	escape:  func(text string) string { return breakBareMarkup(slackEntities.Replace(text)) },
	body:    slackBody,
	refusal: slackRefusal,
	reasons: slackReasons,
	webhook: "an incoming webhook of Slack's that is still active, for a channel that takes posts",
}

// slackEntities are needed with markup off too.
var slackEntities = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

var slackReasons = map[string]int{
	"action_prohibited":                 http.StatusForbidden,
	"channel_is_archived":               http.StatusForbidden,
	"channel_not_found":                 http.StatusNotFound,
	"invalid_payload":                   http.StatusBadRequest,
	"invalid_token":                     http.StatusForbidden,
	"msg_too_long":                      http.StatusRequestEntityTooLarge,
	"no_active_hooks":                   http.StatusNotFound,
	"no_service":                        http.StatusNotFound,
	"no_service_id":                     http.StatusNotFound,
	"no_team":                           http.StatusNotFound,
	"no_text":                           http.StatusBadRequest,
	"posting_to_general_channel_denied": http.StatusForbidden,
	"rate_limited":                      http.StatusTooManyRequests,
	"ratelimited":                       http.StatusTooManyRequests,
	"team_disabled":                     http.StatusForbidden,
}

type slackMessage struct {
	Text        string `json:"text"`
	Markup      bool   `json:"mrkdwn"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

func slackBody(lines []string) []byte { return encode(slackMessage{Text: strings.Join(lines, "\n")}) }

func slackRefusal(body []byte) (status int, refused bool) {
	status, isReason := slackReasons[strings.TrimSpace(string(body))]
	return status, isReason || saysNotOK(body)
}
