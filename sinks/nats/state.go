package nats

import (
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/connector"
)

const kvOperationHeader = "KV-Operation"

// State keeps the current state in a key-value bucket. A key is the entity's subject with "." for "/".
type State struct{ *sink }

// NewState checks cfg. It does not connect.
func NewState(cfg Config) (*State, error) {
	s, err := newSink(cfg)
	if err != nil {
		return nil, err
	}
	state := &State{s}
	s.names = bucketNames(s.cfg.Bucket, s.cfg.Domain)
	s.layout = bucketLayout{sink: s}
	s.loader = state
	return state, nil
}

func bucketNames(bucket, domain string) names {
	n := names{
		title:      "bucket " + bucket,
		stream:     "KV_" + bucket,
		prefix:     "$KV." + bucket + ".",
		checkpoint: "$KV." + bucket + "._checkpoint",
	}
	if domain != "" {
		n.viaDomain = "$JS." + domain + ".API." // plain $KV subjects do not cross into another domain
	}
	return n
}

// Load implements [connector.Loader], on a connection of its own.
func (s *State) Load(ctx context.Context, visit func(connector.Message)) error {
	const follow = false
	return s.Scan(ctx, follow, func(m connector.Message) error {
		visit(m)
		return nil
	})
}

// bucketLayout is the [layout] of [State].
type bucketLayout struct{ sink *sink }

// blueprint is the stream behind a standard bucket. The client's own call for
// that cannot allow atomic batches, and may alter a bucket that exists.
func (l bucketLayout) blueprint() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Description:       "Apache Iggy's current metadata, from iggybridge",
		Subjects:          []string{l.sink.names.wildcard()},
		MaxMsgsPerSubject: 1,
		Discard:           jetstream.DiscardNew,
		MaxBytes:          l.sink.cfg.MaxBytes,
		DenyDelete:        true,
		AllowDirect:       true,
	}
}

func (bucketLayout) misfit(stream *jetstream.StreamConfig, _ mode) string {
	if stream.MaxAge > 0 {
		return "has a TTL, which would drop every key that does not change: set its max_age to 0"
	}
	return ""
}

func (bucketLayout) takes(m *connector.Message) bool { return !isEvent(m) }

func (l bucketLayout) encode(m *connector.Message, to *outgoing, _ mode) {
	key := strings.ReplaceAll(m.Subject, "/", ".")
	to.msg.Subject = l.sink.names.viaDomain + l.sink.names.prefix + key
	if m.Body != nil {
		return
	}
	to.set(kvOperationHeader, "DEL")
	// Without a TTL, every session that ever closed would leave a marker.
	if l.markersCanExpire() {
		to.set(jetstream.MsgTTLHeader, l.sink.cfg.Retention.String())
	}
}

func (l bucketLayout) markersCanExpire() bool {
	stream := &l.sink.info.Config
	keepsHistory := stream.MaxMsgsPerSubject != 1 // where the marker's end would bring the value back
	return stream.AllowMsgTTL && !keepsHistory && l.sink.cfg.Retention >= time.Second
}

func (l bucketLayout) decode(subject string, header nats.Header, data []byte) connector.Message {
	key := strings.TrimPrefix(subject, l.sink.names.prefix)
	m := connector.Message{Subject: strings.ReplaceAll(key, ".", "/")}
	if !isMarker(header) {
		m.Body = append([]byte{}, data...) // never nil, which would mean deleted
	}
	return m
}

// isMarker reports whether a message only says that its subject was deleted.
func isMarker(header nats.Header) bool {
	return header.Get(kvOperationHeader) != "" || header.Get(jetstream.MarkerReasonHeader) != ""
}
