package webhook

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"iggybridge/connector"
	"iggybridge/connector/event"
)

// A Format says what one request holds.
type Format string

// The formats.
const (
	// CloudEvents posts one event, as application/cloudevents+json.
	CloudEvents Format = "cloudevents"
	// Batch posts an array of up to 500 events and 1 MiB, as
	// application/cloudevents-batch+json. A larger event goes alone.
	Batch Format = "batch"
	// Slack posts {"text":…} with the summary of one entity event. It leaves out
	// cascades, and whatever has no summary.
	Slack Format = "slack"
)

const (
	maxBatchEvents = 500
	maxBatchBytes  = 1 << 20
)

// A post is one request, which covers the first count of some messages. With no body there is nothing to send.
type post struct {
	id, contentType string
	body            []byte
	count           int
}

// A formatter is what differs between formats.
type formatter struct {
	// maxBatch bounds one Publish, and so what a crash repeats.
	maxBatch int
	nextPost func([]connector.Message) post
}

var formats = map[Format]formatter{
	CloudEvents: {maxBatch: 100, nextPost: singlePost},
	Batch:       {maxBatch: maxBatchEvents, nextPost: batchPost},
	Slack:       {maxBatch: 20, nextPost: slackPost},
}

func singlePost(messages []connector.Message) post {
	return post{id: messages[0].ID, contentType: event.ContentType, body: messages[0].Body, count: 1}
}

// batchPost makes its id from those of its events, so that a repeat has the same.
func batchPost(messages []connector.Message) post {
	p := post{contentType: "application/cloudevents-batch+json", body: []byte{'['}}
	ids := sha256.New()
	for _, m := range messages[:min(len(messages), maxBatchEvents)] {
		fits := len(p.body)+len(m.Body)+len("]") <= maxBatchBytes
		if !fits && p.count > 0 {
			break
		}
		p.body = append(p.body, m.Body...)
		p.body = append(p.body, ',')
		p.count++
		fmt.Fprintln(ids, m.ID)
	}
	p.body[len(p.body)-1] = ']' // in place of the last comma
	p.id = "batch-" + hex.EncodeToString(ids.Sum(nil)[:16])
	return p
}

type slackMessage struct {
	Text string `json:"text"`
}

func slackPost(messages []connector.Message) post {
	p := post{id: messages[0].ID, contentType: "application/json", count: 1}
	var e struct {
		Data struct{ Cause, Summary string }
	}
	err := json.Unmarshal(messages[0].Body, &e)
	if err != nil || e.Data.Summary == "" || e.Data.Cause == "cascade" {
		return p
	}
	p.body, _ = json.Marshal(slackMessage{Text: escapeForSlack(e.Data.Summary)}) // text cannot fail
	return p
}

var (
	slackEntities = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	// bareLink matches what is made a link or a mention with no markup: a
	// scheme, a domain name, and the words that call a whole channel.
	bareLink = regexp.MustCompile(`://|\.\pL\pL|@(?i:here|channel|everyone|all)\b`)
)

// escapeForSlack breaks bare links with a space of no width, since an incoming
// webhook has no option that leaves them alone.
func escapeForSlack(text string) string {
	text = slackEntities.Replace(text)
	return bareLink.ReplaceAllStringFunc(text, func(link string) string {
		return link[:1] + "\u200b" + link[1:]
	})
}
