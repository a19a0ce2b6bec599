package kafka

import (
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

	"github.com/segmentio/kafka-go/compress"

	"iggybridge/connector"
	"iggybridge/connector/signature"
	"iggybridge/sinks/kafka/internal/wire"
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
	// Keys, if set, sign the checkpoint in the broker, and check the one that is found.
	Keys *signature.Keyring
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// clientID is the name by which brokers know the bridge.
const clientID = "iggybridge"

var compressions = map[string]compress.Compression{
	"":       compress.None,
	"none":   compress.None,
	"gzip":   compress.Gzip,
	"snappy": compress.Snappy,
	"lz4":    compress.Lz4,
	"zstd":   compress.Zstd,
}

var mechanisms = map[string]wire.Mechanism{
	"plain":         wire.Plain,
	"scram-sha-256": wire.ScramSHA256,
	"scram-sha-512": wire.ScramSHA512,
	"oauthbearer":   wire.OAuthBearer,
	"aws-msk-iam":   wire.OAuthBearer,
}

// ValidExtension reports whether a login can carry this SASL extension.
func ValidExtension(name, value string) bool { return wire.ValidExtension(name, value) }

// prepare makes c the sink's own, and checks it.
func (c *Config) prepare() error {
	c.Brokers = slices.Clone(c.Brokers)
	c.Extensions = maps.Clone(c.Extensions)
	if c.Logger == nil {
		c.Logger = slog.Default()
	}
	return c.validate()
}

var (
	// topicName leaves room for the checkpoint's suffix within Kafka's 249 characters.
	topicName  = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,238}$`)
	portNumber = regexp.MustCompile(`^[0-9]{1,5}$`)
)

func (c *Config) validate() error {
	var errs []error
	fail := func(format string, args ...any) { errs = append(errs, fmt.Errorf(format, args...)) }

	if len(c.Brokers) == 0 {
		fail("no Kafka broker is given (%s)", c.setting("BROKERS"))
	}
	for i, addr := range c.Brokers {
		if _, port, _ := net.SplitHostPort(addr); !portNumber.MatchString(port) {
			// The address is not shown, as it may be a URL with a password.
			fail("Kafka broker number %d is not host:port (%s)", i+1, c.setting("BROKERS"))
		}
	}
	if !topicName.MatchString(c.Topic) || c.Topic == "." || c.Topic == ".." {
		fail("%q is no name for a topic: use up to 238 letters, digits, dots, dashes and underscores", c.Topic)
	}
	if c.Replication < 0 || c.Replication > math.MaxInt16 {
		fail("%d is no number of replicas (%s)", c.Replication, c.setting("REPLICATION"))
	}
	if _, known := compressions[c.Compression]; !known {
		fail("unknown compression %q: use none, gzip, snappy, lz4 or zstd", c.Compression)
	}

	mechanism, known := mechanisms[c.SASL]
	if c.SASL != "" && !known {
		fail("unknown SASL mechanism %q: use plain, scram-sha-256, scram-sha-512, oauthbearer or aws-msk-iam", c.SASL)
	}
	needsToken := mechanism == wire.OAuthBearer
	if needsToken && c.Token == nil {
		fail("SASL by %s needs a source of tokens", c.SASL)
	}
	needsPassword := c.SASL != "" && !needsToken
	if needsPassword && c.Credentials == nil {
		fail("SASL needs a user name and a password")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Extensions)) {
		if !ValidExtension(name, c.Extensions[name]) {
			fail("the SASL extension %q needs a name of letters other than auth, and a value of printable ASCII", name)
		}
	}
	return errors.Join(errs...)
}

func (c *Config) compression() compress.Compression { return compressions[c.Compression] }

func (c *Config) transactionalID() string { return "iggybridge." + c.Topic }

// client returns what the wire client needs of c.
func (c *Config) client() *wire.Config {
	client := &wire.Config{
		Brokers:        c.Brokers,
		ClientID:       clientID,
		TLS:            c.TLS,
		Explain:        c.advise,
		IsFinal:        isRefusal,
		ReadsThrottled: c.warnOfThrottledReads,
	}
	if c.SASL != "" {
		client.Login = &wire.Login{
			Mechanism:    mechanisms[c.SASL],
			Credentials:  c.Credentials,
			Token:        c.Token,
			TokenRefused: c.TokenRefused,
			Extensions:   c.Extensions,
		}
	}
	return client
}

func isRefusal(err error) bool { return errors.Is(err, connector.ErrRefused) }
