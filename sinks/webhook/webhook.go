package webhook

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v4"

	"iggybridge/connector"
	"iggybridge/internal/base/tlsreload"
	"iggybridge/sinks/internal/sent"
)

const (
	// turn is how long one Publish begins new requests. No checkpoint is saved during
	// a Publish, so a receiver that has become slow must not be given a whole batch.
	turn           = 2 * time.Second
	defaultTimeout = 15 * time.Second
	// longestBackoff bounds the wait after a failure, unless the receiver names one.
	longestBackoff = time.Minute
)

// A Sink is a [connector.LimitedSink] for one pipeline or route.
type Sink struct {
	cfg       Config
	transport *tlsreload.Transport
	target    *target

	backoff   backoff.BackOff
	allowance allowance
	// nextPostAt is when a chat service may be sent the next post.
	nextPostAt time.Time
	// held is the messages of the last request, if it failed.
	held []connector.Message
	// ahead has those that a repeated request has delivered before they were offered again.
	ahead sent.Log
	// gone is the error of a 410 from the present URL.
	gone error
}

// New checks cfg, and names every mistake. It does not connect.
func New(cfg Config) (*Sink, error) {
	if cfg.Endpoint == nil {
		return nil, errors.New("a webhook needs an endpoint")
	}
	cfg.Format = cmp.Or(cfg.Format, CloudEvents)
	cfg.Timeout = cmp.Or(cfg.Timeout, defaultTimeout)
	target, err := cfg.readTarget(nil)
	if _, known := formats[cfg.Format]; !known {
		err = errors.Join(err, cfg.mistake("FORMAT", fmt.Sprintf("it must be %s, %s, %s, %s or %s", CloudEvents, Batch, Slack, Discord, Teams)))
	}
	if cfg.Timeout < 0 {
		err = errors.Join(err, cfg.mistake("TIMEOUT", "it must not be negative"))
	}
	if err != nil {
		return nil, err
	}
	return &Sink{cfg: cfg, target: target, transport: newTransport(cfg.TLS), backoff: newBackoff()}, nil
}

func newTransport(config *tls.Config) *tlsreload.Transport {
	return tlsreload.NewTransport(&http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		TLSClientConfig:        config,
		DisableCompression:     true,
		IdleConnTimeout:        time.Minute,
		MaxResponseHeaderBytes: 64 << 10,
	})
}

func newBackoff() backoff.BackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(250*time.Millisecond),
		backoff.WithMultiplier(2),
		backoff.WithRandomizationFactor(0.2),
		backoff.WithMaxInterval(longestBackoff*5/6), // which leaves room for the jitter
		backoff.WithMaxElapsedTime(0),
	)
}

// Limits implements [connector.LimitedSink].
func (s *Sink) Limits() connector.Limits {
	return connector.Limits{MaxBatch: formats[s.cfg.Format].maxBatch, Timeout: 2*turn + s.cfg.Timeout}
}

// Close drops the connection.
func (s *Sink) Close() { s.transport.CloseIdleConnections() }
