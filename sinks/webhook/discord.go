package webhook

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

var discord = chatService{
	limit:       2000,
	size:        sizeWithBreak,
	escape:      func(text string) string { return discordMarkup.ReplaceAllString(breakBareMarkup(text), `\$0`) },
	body:        discordBody,
	completeURL: askDiscordToWait,
	refusal:     discordRefusal,
	reasons: map[string]int{
		"Invalid Form Body":           http.StatusBadRequest,
		"Invalid Webhook Token":       http.StatusUnauthorized,
		"Unknown Channel":             http.StatusNotFound,
		"Unknown Webhook":             http.StatusNotFound,
		"You are being rate limited.": http.StatusTooManyRequests,
	},
	webhook: "a webhook of a Discord channel that still exists",
}

// discordMarkup matches what a backslash must go before, since Discord cannot turn Markdown off.
var discordMarkup = regexp.MustCompile("[\\\\*_~`|<>#\\[\\]]")

const suppressEmbeds = 1 << 2

type discordMessage struct {
	Content         string `json:"content"`
	Flags           int    `json:"flags"`
	AllowedMentions struct {
		Parse [0]string `json:"parse"`
	} `json:"allowed_mentions"`
}

func discordBody(lines []string) []byte {
	return encode(discordMessage{Content: strings.Join(lines, "\n"), Flags: suppressEmbeds})
}

// askDiscordToWait keeps Discord from acknowledging a message that it then fails to save.
func askDiscordToWait(u *url.URL) {
	if !u.Query().Has("wait") {
		u.RawQuery = strings.TrimPrefix(u.RawQuery+"&wait=true", "&")
	}
}

func discordRefusal(body []byte) (status int, refused bool) {
	var answer struct{ Code int }
	_ = json.Unmarshal(body, &answer) // an acknowledgement may be empty
	return 0, answer.Code != 0 || saysNotOK(body)
}
