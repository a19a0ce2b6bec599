package webhook

import (
	"regexp"
	"strconv"
)

var teams = chatService{
	limit:   13_000, // Teams takes 28 KB, and is reported to count two bytes for each that is sent
	size:    func(line string) int { return len(encode(teamsLine(line))) + len(",") },
	escape:  func(text string) string { return teamsMarkup.ReplaceAllString(breakBareMarkup(text), "$0"+noWidth) },
	body:    teamsBody,
	refusal: teamsRefusal,
	webhook: "a Teams workflow or incoming webhook that is still turned on, and that anyone with its URL may call",
}

// teamsMarkup matches how a mention and a date function begin. A text run knows no Markdown.
var teamsMarkup = regexp.MustCompile(`[<{]`)

type teamsMessage struct {
	Type        string            `json:"type"`
	Attachments []teamsAttachment `json:"attachments"`
}

type teamsAttachment struct {
	ContentType string    `json:"contentType"`
	Content     teamsCard `json:"content"`
}

type teamsCard struct {
	Schema  string       `json:"$schema"`
	Type    string       `json:"type"`
	Version string       `json:"version"`
	Body    []teamsBlock `json:"body"`
}

type teamsBlock struct {
	Type    string     `json:"type"`
	Inlines []teamsRun `json:"inlines"`
}

type teamsRun struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func teamsLine(line string) teamsBlock {
	return teamsBlock{Type: "RichTextBlock", Inlines: []teamsRun{{Type: "TextRun", Text: line}}}
}

func teamsBody(lines []string) []byte {
	card := teamsCard{Schema: "http://adaptivecards.io/schemas/adaptive-card.json", Type: "AdaptiveCard", Version: "1.2"}
	for _, line := range lines {
		card.Body = append(card.Body, teamsLine(line))
	}
	attachment := teamsAttachment{ContentType: "application/vnd.microsoft.card.adaptive", Content: card}
	return encode(teamsMessage{Type: "message", Attachments: []teamsAttachment{attachment}})
}

var (
	// teamsFailure matches the text that an incoming webhook sends with a 200.
	teamsFailure = regexp.MustCompile(`^\s*"?(Webhook message delivery failed|Microsoft Teams endpoint returned HTTP error)`)
	teamsStatus  = regexp.MustCompile(`HTTP error ([45]\d\d)`)
)

func teamsRefusal(body []byte) (status int, refused bool) {
	if !teamsFailure.Match(body) {
		return 0, saysNotOK(body)
	}
	if found := teamsStatus.FindSubmatch(body); found != nil {
		status, _ = strconv.Atoi(string(found[1]))
	}
	return status, true
}
