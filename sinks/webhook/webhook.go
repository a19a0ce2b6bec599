package webhook

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"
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
	// targetIsStale is set by a failure, so that a rotated secret is read before the next request.
	targetIsStale bool
	backoff       backoff.BackOff
	acknowledged  sent.Log
	// held is the messages of the last request, if it failed.
	held []connector.Message
}

// New checks cfg, and names every mistake. It does not connect.
func New(cfg Config) (*Sink, error) {
	if cfg.Endpoint == nil {
		return nil, errors.New("a webhook needs an endpoint")
	}
	cfg.Format = cmp.Or(cfg.Format, CloudEvents)
	cfg.Timeout = cmp.Or(cfg.Timeout, defaultTimeout)
	target, err := cfg.readTarget()
	if _, known := formats[cfg.Format]; !known {
		err = errors.Join(err, cfg.mistake("FORMAT", fmt.Sprintf("it must be %s, %s or %s", CloudEvents, Batch, Slack)))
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

// Publish implements [connector.Sink]. It does not wait between attempts: it
// returns a [*connector.BusyError] that says for how long to. When the messages
// are offered again, it passes over those that were acknowledged.
func (s *Sink) Publish(ctx context.Context, messages []connector.Message) error {
	done := s.acknowledged.Skip(messages)
	began := time.Now()
	for done < len(messages) {
		if time.Since(began) > turn {
			err := fmt.Errorf("the webhook at %s is slow: it took %d of %d events in %s", s.target.url.Host, done, len(messages), turn)
			return &connector.BusyError{Err: err}
		}
		p, covered := s.nextPost(messages[done:])
		s.held = nil
		if p.body != nil {
			if err := s.send(ctx, p); err != nil {
				return s.hold(ctx, covered, err)
			}
			s.backoff.Reset()
		}
		s.acknowledged.Add(covered)
		done += len(covered)
	}
	s.acknowledged.Finish(messages)
	return nil
}

// nextPost returns the request for the first of the messages, and those that it covers.
// A request that failed is repeated as it was, under the same id, however many are offered now.
func (s *Sink) nextPost(messages []connector.Message) (p post, covered []connector.Message) {
	isRepeat := len(s.held) > 0 && s.held[0].ID == messages[0].ID && s.held[0].Epoch == messages[0].Epoch
	if isRepeat {
		messages = s.held
	}
	p = formats[s.cfg.Format].nextPost(messages)
	return p, messages[:p.count]
}

// hold keeps the messages of a failed request for the next attempt, and returns what the pipeline is to do.
func (s *Sink) hold(ctx context.Context, messages []connector.Message, cause error) error {
	s.held = slices.Clone(messages)
	s.targetIsStale = true
	s.transport.CloseIdleConnections() // so that the host is looked up again, in case it has moved

	err := fmt.Errorf("the webhook at %s did not take %s: %w", s.target.url.Host, describe(messages), cause)
	if ctx.Err() != nil {
		return err
	}
	answer, answered := errors.AsType[*statusError](cause)
	if answered && answer.status == http.StatusGone {
		return connector.Stop("%w", err)
	}
	if answered && answer.retryAfter > 0 {
		return &connector.BusyError{Wait: answer.retryAfter, Err: err}
	}
	wait := s.backoff.NextBackOff()
	return &connector.BusyError{Wait: min(wait, longestBackoff), Err: err}
}

func describe(messages []connector.Message) string {
	first := fmt.Sprintf("event %s (%s, subject %q)", messages[0].ID, messages[0].Type, messages[0].Subject)
	if len(messages) == 1 {
		return first
	}
	return fmt.Sprintf("the batch of %d that begins with %s", len(messages), first)
}

// Close drops the connection.
func (s *Sink) Close() { s.transport.CloseIdleConnections() }
