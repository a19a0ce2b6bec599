// Package kafka delivers the feed, or the current state, to partition 0 of a Kafka topic.
//
// [Events] and [State] each work in one of two ways. Given to a pipeline as a
// [connector.Destination], they commit messages and checkpoint in one
// transaction, and a read_committed consumer sees every message once. Given to
// [connector.AtLeastOnce], they need neither transactions nor a checkpoint topic.
//
// The methods of those two interfaces, and Close, are for one goroutine. The
// others have connections of their own, and may be called at any time.
package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net"
	"regexp"
	"slices"
	"time"

	"iggybridge/connector"
	"iggybridge/sinks/internal/advice"
)

// Config says where a sink writes. Only Brokers is required.
type Config struct {
	// Brokers are host:port addresses, from which the rest of the cluster is found.
	Brokers []string
	// Topic is created if it is missing, and never altered.
	Topic string
	// Replication applies to the topics that the sink creates. Zero means the broker's default.
	Replication int
	// Retention applies to an events topic that the sink creates. Zero means
	// the broker's default, and a negative one means for ever.
	Retention time.Duration
	// RetentionIsDefault says that the user did not choose Retention, so a topic with another gets no warning.
	RetentionIsDefault bool
	// Compression is none (the default), gzip, snappy, lz4 or zstd.
	Compression string
	// TLS is nil for plain connections.
	TLS *tls.Config
	// SASL is empty, or plain, scram-sha-256 or scram-sha-512 with Credentials,
	// or oauthbearer or aws-msk-iam with Token.
	SASL string
	// Credentials is called for every login, so that a rotated secret is
	// picked up. It must be safe for concurrent use.
	Credentials func() (username, password string, err error)
	// Token is called for every login, and must be safe for concurrent use. An
	// error counts as an outage, unless it comes from [connector.Refuse], and is
	// logged. [iggybridge/sinks/kafka/token] has sources that renew their tokens.
	Token func(ctx context.Context) (string, error)
	// TokenRefused, if set, is told of a token that a broker rejected.
	TokenRefused func(token string)
	// Extensions are the SASL extensions that go with a token.
	Extensions map[string]string
	// SettingPrefix replaces BRIDGE_ where a message names the setting for
	// Retention, as BRIDGE_ROUTE_ALERTS_ does for a route.
	SettingPrefix string
	// BrokerPrefix replaces BRIDGE_KAFKA_ where a message names any other
	// setting, as BRIDGE_SINK_BACKUP_ does for a sink with a name of its own.
	BrokerPrefix string
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// Events is the sink of the feed, or of a route. A record's key is the event's subject, or its type where it has none.
type Events struct{ sink }

// State is the sink of the current state: a compacted topic with a key for each entity.
type State struct{ sink }

// Checkpoints keeps only a checkpoint and its lease, for events that go
// elsewhere. Its commits must have no messages.
type Checkpoints struct{ writer }

var (
	_ connector.Destination = (*Events)(nil)
	_ connector.AuditedSink = (*Events)(nil)
	_ connector.LimitedSink = (*Events)(nil)
	_ connector.FeedReader  = (*Events)(nil)
	_ connector.Destination = (*State)(nil)
	_ connector.Loader      = (*State)(nil)
	_ connector.AuditedSink = (*State)(nil)
	_ connector.LimitedSink = (*State)(nil)
	_ connector.Destination = (*Checkpoints)(nil)
)

// NewEvents checks cfg and does not connect. The default topic is iggy.metadata.
func NewEvents(cfg Config) (*Events, error) {
	cfg.Topic = cmp.Or(cfg.Topic, "iggy.metadata")
	if err := cfg.prepare(); err != nil {
		return nil, err
	}
	return &Events{newSink(&cfg, eventsTopic(cfg.Topic, cfg.Retention))}, nil
}

// NewState checks cfg and does not connect. The default topic is iggy.metadata.state.
func NewState(cfg Config) (*State, error) {
	cfg.Topic = cmp.Or(cfg.Topic, "iggy.metadata.state")
	if err := cfg.prepare(); err != nil {
		return nil, err
	}
	return &State{newSink(&cfg, stateTopic(cfg.Topic))}, nil
}

// NewCheckpoints checks cfg and does not connect. The checkpoint is in the topic
// cfg.Topic + ".checkpoint". There is no default, and cfg.Topic itself is never created.
func NewCheckpoints(cfg Config) (*Checkpoints, error) {
	if err := cfg.prepare(); err != nil {
		return nil, err
	}
	return &Checkpoints{newWriter(&cfg)}, nil
}

// Acquire implements [connector.Destination]. It fences at once.
func (e *Events) Acquire(ctx context.Context) (connector.Grant, error) {
	grant, err := e.writer.Acquire(ctx)
	grant.Feed, grant.Retention = e, e.Limits().Retention
	return grant, err
}

// Acquire implements [connector.Destination]. It fences at once.
func (s *State) Acquire(ctx context.Context) (connector.Grant, error) {
	grant, err := s.writer.Acquire(ctx)
	grant.State = s
	return grant, err
}

// prepare makes c the sink's own, and checks it.
func (c *Config) prepare() error {
	c.Brokers, c.Logger = slices.Clone(c.Brokers), cmp.Or(c.Logger, slog.Default())
	c.Extensions = maps.Clone(c.Extensions)
	return c.renamed(c.validate())
}

func (c *Config) setting(name string) string { return cmp.Or(c.SettingPrefix, "BRIDGE_") + name }

func (c *Config) renamed(err error) error { return advice.Error(c.BrokerPrefix, err) }

// topicName leaves room for the checkpoint's suffix within Kafka's 249 characters.
var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,238}$`)

func (c *Config) validate() error {
	var errs []error
	require := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	require(len(c.Brokers) > 0, "no Kafka broker is given (BRIDGE_KAFKA_BROKERS)")
	for i, addr := range c.Brokers {
		_, port, _ := net.SplitHostPort(addr)
		// The address is not shown, as it may be a URL with a password.
		require(portNumber.MatchString(port), "Kafka broker number %d is not host:port (BRIDGE_KAFKA_BROKERS)", i+1)
	}
	require(topicName.MatchString(c.Topic) && c.Topic != "." && c.Topic != "..",
		"%q is no name for a topic: use up to 238 letters, digits, dots, dashes and underscores", c.Topic)
	require(c.Replication >= 0 && c.Replication <= math.MaxInt16, "%d is no number of replicas (BRIDGE_KAFKA_REPLICATION)", c.Replication)
	_, known := codecs[c.Compression]
	require(known, "unknown compression %q: use none, gzip, snappy, lz4 or zstd", c.Compression)
	login, known := mechanisms[c.SASL]
	require(known || c.SASL == "", "unknown SASL mechanism %q: use plain, scram-sha-256, scram-sha-512, oauthbearer or aws-msk-iam", c.SASL)
	if known && login.withPassword == nil {
		require(c.Token != nil, "SASL by %s needs a source of tokens", c.SASL)
	} else {
		require(c.SASL == "" || c.Credentials != nil, "SASL needs a user name and a password")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Extensions)) {
		require(ValidExtension(name, c.Extensions[name]), "the SASL extension %q needs a name of letters other than auth, and a value of printable ASCII", name)
	}
	return errors.Join(errs...)
}

var portNumber = regexp.MustCompile(`^[0-9]{1,5}$`)
