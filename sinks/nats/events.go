package nats

import (
	"context"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/signature"
)

const contentTypeHeader = "content-type"

// Events publishes the feed to a stream. An event's subject is the prefix plus the tail of its type.
type Events struct {
	*sink
	readers *pool
	ration  ration
	unsaved *unsaved
}

// NewEvents checks cfg. It does not connect.
func NewEvents(cfg Config) (*Events, error) {
	s, err := newSink(cfg)
	if err != nil {
		return nil, err
	}
	events := &Events{sink: s, readers: &pool{newClient: s.client.another}, unsaved: &unsaved{sink: s}}
	s.names = streamNames(s.cfg.Stream, s.cfg.SubjectPrefix+".")
	s.layout = feedLayout{sink: s}
	s.feed = events
	return events, nil
}

// Open implements [connector.AuditedSink].
func (e *Events) Open(ctx context.Context, saved checkpoint.Checkpoint) (lost bool, err error) {
	return e.unsaved.open(ctx, saved)
}

// Publish implements [connector.AuditedSink]. It passes over the events that the stream holds already.
func (e *Events) Publish(ctx context.Context, messages []connector.Message) error {
	return e.unsaved.publish(ctx, messages)
}

// Close drops the connections. Call it once the pipeline has stopped.
func (e *Events) Close() {
	e.sink.Close()
	e.readers.close()
}

// feedLayout is the [layout] of [Events].
type feedLayout struct{ sink *sink }

func (l feedLayout) blueprint() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Description: "Apache Iggy's metadata changes, from iggybridge",
		Subjects:    []string{l.sink.names.wildcard(), l.sink.names.checkpoint},
		MaxAge:      l.sink.cfg.Retention,
		MaxBytes:    l.sink.cfg.MaxBytes,
	}
}

func (feedLayout) misfit(stream *jetstream.StreamConfig, mode mode) string {
	switch {
	case replacesMessages(stream):
		return "keeps only some events of each type, which leaves gaps in the feed: remove its max_msgs_per_subject"
	case mode == brokerMode && !stream.AllowAtomicPublish:
		return "does not allow atomic publishing: turn on allow_atomic, or set BRIDGE_CHECKPOINT=file"
	}
	return ""
}

func (feedLayout) takes(m *connector.Message) bool { return isEvent(m) }

func (l feedLayout) encode(m *connector.Message, to *outgoing, mode mode) {
	tail, ofFeed := strings.CutPrefix(m.Type, event.TypePrefix)
	if !ofFeed {
		tail = strings.TrimPrefix(tail, event.EntityPrefix)
	}
	to.msg.Subject = l.sink.names.prefix + tail
	to.set(contentTypeHeader, event.ContentType)
	if mode == fileMode && m.Seq > 0 {
		to.set(jetstream.MsgIDHeader, messageID(m))
	}
}

// messageID is that by which the server drops a repeat. It takes all three parts: an id
// rightly comes again in another epoch, and a seq once Iggy has been restored.
func messageID(m *connector.Message) string {
	id := m.Epoch + "-" + strconv.FormatUint(m.Seq, 10) + "-" + m.ID
	// A forger who could foretell the whole id would have the real event dropped.
	if unforeseeable := signature.Of(m.Body); unforeseeable != "" {
		return id + "-" + unforeseeable
	}
	return id
}

func (feedLayout) decode(_ string, _ nats.Header, data []byte) connector.Message {
	return decodeEvent(data)
}

// isEvent tells an event from the write of a key.
func isEvent(m *connector.Message) bool { return m.Type != "" }

func decodeEvent(data []byte) connector.Message {
	e, _ := event.Decode(data) // the visitor may judge what is not an event
	return connector.Message{Type: e.Type, ID: e.ID, Epoch: e.Epoch, Seq: e.Seq, Subject: e.Subject, Body: data}
}
