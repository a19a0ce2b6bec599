package webhook

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/event"
)

// The sample deletes a topic whose ids no server reaches, so a receiver that misses the mark loses nothing.
const (
	sampleSubject = "streams/4294967295/topics/4294967295"
	sampleData    = `{"test":true,"group":"topics","action":"deleted","cause":"record","op":0,"exact":true,"kind":"topic_deleted",` +
		`"actor":{"user_id":0,"username":"iggybridge-test"},"names":{"stream":"test","topic":"test"},` +
		`"before":{"group":"topics","stream_id":4294967295,"stream_created_op":0,"topic_id":4294967295,"topic_created_op":0,` +
		`"name":"test","created_at":0,"options":{}},"after":null,` +
		`"summary":"this is a test from iggybridge: nothing has changed in Iggy",` +
		`"record":{"op":0,"ordinal":0,"timestamp":0,"checksum":"00000000000000000000000000000000","actor_user_id":0,` +
		`"group":"topics","kind":"topic_deleted","stream_id":4294967295,"stream_created_op":0,"topic_id":4294967295,"topic_created_op":0,` +
		`"name":"test","created_at":0}}`
)

// SendSample makes one request, with an event of that source which is marked as
// a test. It returns the answer in words, or an error with the cure if that is no acknowledgement.
func (s *Sink) SendSample(ctx context.Context, source string) (string, error) {
	messages := []connector.Message{sample(source)}
	p, err := s.pack(messages)
	if err != nil {
		return "", fmt.Errorf("%s was not sent: %w", describe(messages), err)
	}
	got, err := s.send(ctx, p)
	if err != nil {
		return "", fmt.Errorf("the webhook at %s did not take the test event %s: %w", s.target.url.Host, messages[0].ID, err)
	}
	return fmt.Sprintf("the webhook at %s took the test event %s: the answer is %s", s.target.url.Host, messages[0].ID, got.text), nil
}

// sample has a new id each time, since a receiver may drop repeats.
func sample(source string) connector.Message {
	e := event.Event{
		ID:      "test-" + strings.ToLower(rand.Text()),
		Source:  source,
		Type:    event.EntityPrefix + "topics.deleted",
		Subject: sampleSubject,
		Time:    time.Now().Truncate(time.Microsecond),
		LogID:   strings.Repeat("0", 32),
		Epoch:   "test",
		Seq:     1,
		Data:    []byte(sampleData),
	}
	return connector.Message{Type: e.Type, ID: e.ID, Epoch: e.Epoch, Seq: e.Seq, Subject: e.Subject, Body: e.Encode()}
}
