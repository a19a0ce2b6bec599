package nats

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/checkpoint"
	"iggybridge/connector"
)

// defaultMaxBatch leaves room for the checkpoint in the server's largest atomic batch.
const defaultMaxBatch = 999

// A mode says where the checkpoint is kept.
type mode int

const (
	fileMode mode = iota
	brokerMode
)

// A sink is what [Events], [State] and [Checkpoints] share: each writes to one
// stream, since a bucket is a stream too.
type sink struct {
	cfg    *Config
	client *client
	names  names
	layout layout
	// feed and loader read back what the stream holds. At most one is set.
	feed   connector.FeedReader
	loader connector.Loader

	// info is the stream as last seen, at infoAt.
	info   *jetstream.StreamInfo
	infoAt time.Time
	// probed is the connection on which the right to publish was last checked.
	probed   *connection
	warned   bool
	maxBatch int

	// broker is used in brokerMode, and receipt in fileMode.
	broker  brokerState
	receipt checkpoint.Receipt
}

// names say where a sink's messages go.
type names struct {
	// title names the destination in errors.
	title  string
	stream string
	// prefix begins the subject of every message. It is empty if the stream holds only a checkpoint.
	prefix string
	// viaDomain goes before a subject when publishing.
	viaDomain string
	// checkpoint is the checkpoint's subject.
	checkpoint string
}

func streamNames(stream, prefix string) names {
	return names{title: "stream " + stream, stream: stream, prefix: prefix, checkpoint: "_iggybridge." + stream + ".checkpoint"}
}

// probeToken ends the subject on which the right to publish is tried.
const probeToken = "_probe"

// wildcard matches every subject under the prefix.
func (n *names) wildcard() string { return n.prefix + ">" }

// isMessage reports whether a subject is under the prefix, and neither the checkpoint's nor a probe's.
func (n *names) isMessage(subject string) bool {
	tail, underPrefix := strings.CutPrefix(subject, n.prefix)
	return underPrefix && subject != n.checkpoint && tail != probeToken
}

// A layout is how one kind of sink uses its stream.
type layout interface {
	// blueprint is the stream to create.
	blueprint() jetstream.StreamConfig
	// misfit returns what is wrong with an existing stream for this kind of sink, and the cure, or "".
	misfit(stream *jetstream.StreamConfig, mode mode) string
	// takes reports whether m is of the kind that it holds: an event or a key.
	takes(m *connector.Message) bool
	// encode fills in the subject and the headers of m.
	encode(m *connector.Message, to *outgoing, mode mode)
	decode(subject string, header nats.Header, data []byte) connector.Message
}

// newSink checks cfg. It leaves the names and the layout to the caller.
func newSink(cfg Config) (*sink, error) {
	cfg.fillDefaults()
	servers, urlErr := cfg.servers()
	if err := errors.Join(urlErr, cfg.validate()); err != nil {
		return nil, err
	}
	return &sink{cfg: &cfg, client: newClient(&cfg, servers), maxBatch: defaultMaxBatch}, nil
}

// Close drops the connection. Call it once the pipeline has stopped.
func (s *sink) Close() { s.client.disconnect() }

// prepare connects if need be, creates the stream if it is missing, and refuses one that is unfit.
func (s *sink) prepare(ctx context.Context, mode mode) error {
	if err := s.client.vetServer(ctx, mode); err != nil {
		return err
	}
	if err := s.findOrCreate(ctx); err != nil {
		return err
	}
	if err := s.vetStream(&s.info.Config, mode); err != nil {
		return err
	}
	if !s.warned {
		s.warned = true
		s.warn(&s.info.Config, mode)
	}
	if s.probed == s.client.connection {
		return nil
	}
	// Later calls would show a denial too, but by then it no longer stops the bridge.
	err := s.client.probe(ctx, s.subjectsToProbe()...)
	s.probed = s.client.connection
	return err
}

func (s *sink) findOrCreate(ctx context.Context) error {
	err := s.refresh(ctx)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	stream := s.blueprint()
	err = s.client.call(ctx, func(ctx context.Context, c *connection) error { return s.create(ctx, c, &stream) })
	if err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return s.explainCreate(&stream, err)
	}
	return s.refresh(ctx)
}

// refresh brings info up to date.
func (s *sink) refresh(ctx context.Context) error {
	info, err := s.describe(ctx, s.client)
	if err != nil {
		return err
	}
	s.info = info
	s.infoAt = time.Now()
	return nil
}

// vetMessages stops a pipeline that takes a bucket for a stream of events, or the other way round.
func (s *sink) vetMessages(messages []connector.Message) error {
	for i := range messages {
		if m := &messages[i]; !s.layout.takes(m) {
			return connector.Stop("%s cannot hold a message of type %q and subject %q: a wrapper must pass the sink's Grant and Load on",
				s.names.title, m.Type, m.Subject)
		}
	}
	return nil
}
