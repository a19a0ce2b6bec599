package webhook

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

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
	// Slack posts the summaries of events as lines of text, to an incoming webhook of Slack's.
	Slack Format = "slack"
	// Discord is like [Slack], for a webhook of a Discord channel.
	Discord Format = "discord"
	// Teams is like [Slack], for a workflow or an incoming webhook of Microsoft Teams.
	Teams Format = "teams"
)

// IsChat reports whether the format posts a line for each event. Its route should send a digest.
func (f Format) IsChat() bool { return formats[f].chat != nil }

// Pace returns the least time between two requests, which is zero but for chat.
func (f Format) Pace() time.Duration {
	if f.IsChat() {
		return chatPace
	}
	return 0
}

const (
	maxBatchEvents = 500
	maxBatchBytes  = 1 << 20
	// maxLines is more than fit into any post, so that the service's limit decides.
	maxLines = 500

	plainJSON = "application/json"
)

// A formatter is what differs between formats.
type formatter struct {
	// maxBatch bounds one Publish, and so what a crash repeats.
	maxBatch int
	chat     *chatService
}

var formats = map[Format]formatter{
	CloudEvents: {maxBatch: 100},
	Batch:       {maxBatch: maxBatchEvents},
	Slack:       {maxBatch: maxLines, chat: &slack},
	Discord:     {maxBatch: maxLines, chat: &discord},
	Teams:       {maxBatch: maxLines, chat: &teams},
}

// A post is one request.
type post struct {
	id, contentType string
	body            []byte
	// messages are those that it delivers.
	messages []connector.Message
	// firstLine is the size of a chat post's first line, and zero for other posts.
	firstLine int
}

// isUnsent reports whether m is a notice that only a receiver of whole events has a use for.
func (s *Sink) isUnsent(m connector.Message) bool {
	sendsWholeEvents := s.cfg.chat() == nil && s.target.body == nil
	return !sendsWholeEvents && event.KindOf(m.Type) == event.KindSynced
}

// pack returns a post of as many of the first messages as fit. It fails only if the body fails on the very first.
func (s *Sink) pack(messages []connector.Message) (post, error) {
	if chat := s.cfg.chat(); chat != nil {
		return chat.pack(messages, s.cfg.Cluster, s.allowance.line), nil
	}
	if s.cfg.Format == Batch {
		return s.packBatch(messages)
	}
	body, err := s.render(messages[0])
	return post{id: messages[0].ID, contentType: s.contentType(event.ContentType), body: body, messages: messages[:1]}, err
}

func (s *Sink) packBatch(messages []connector.Message) (post, error) {
	array := []byte{'['}
	count := 0
	for _, m := range messages[:min(len(messages), maxBatchEvents)] {
		element, err := s.render(m)
		if err != nil && count == 0 {
			return post{}, err
		}
		fits := len(array)+len(element)+len("]") <= maxBatchBytes
		if err != nil || (!fits && count > 0) {
			break // the next request begins with it
		}
		array = append(array, element...)
		array = append(array, ',')
		count++
	}
	array[len(array)-1] = ']' // in place of the last comma
	packed := messages[:count]
	return post{id: jointID(packed), contentType: s.contentType("application/cloudevents-batch+json"), body: array, messages: packed}, nil
}

// A bodyError says that the expression has no value for an event.
type bodyError struct {
	setting string
	cause   error
}

func (e *bodyError) Error() string {
	return fmt.Sprintf("%s fails on it %v: mend the expression", e.setting, e.cause)
}

func (s *Sink) render(m connector.Message) ([]byte, error) {
	body, err := s.target.body.Render(m.Body)
	if err != nil {
		return nil, &bodyError{setting: s.cfg.SettingPrefix + "BODY", cause: err}
	}
	return body, nil
}

func (s *Sink) contentType(ofWholeEvents string) string {
	if s.target.body != nil {
		return plainJSON
	}
	return ofWholeEvents
}

// jointID is made from the ids of the events, so that a repeat has the same.
func jointID(messages []connector.Message) string {
	ids := sha256.New()
	for _, m := range messages {
		fmt.Fprintln(ids, m.ID)
	}
	return "batch-" + hex.EncodeToString(ids.Sum(nil)[:16])
}
