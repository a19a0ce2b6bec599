package webhook

import (
	"cmp"
	"context"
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

// turn is how long one Publish begins new requests. No checkpoint is saved during
// a Publish, so a receiver that has become slow must not be given a whole batch.
const turn = 2 * time.Second

// A Sink is a [connector.LimitedSink] for one pipeline or route.
type Sink struct {
	cfg       Config
	transport *tlsreload.Transport
	target    *target
	// failed means that the endpoint is read again before the next request.
	failed       bool
	backoff      backoff.BackOff
	acknowledged sent.Log
	// refused holds the messages of the last request, if it failed.
	refused []connector.Message
}

// New checks cfg, and names every mistake. It does not connect.
func New(cfg Config) (*Sink, error) {
	if cfg.Endpoint == nil {
		return nil, errors.New("a webhook needs an endpoint")
	}
	cfg.Format, cfg.Timeout = cmp.Or(cfg.Format, CloudEvents), cmp.Or(cfg.Timeout, 15*time.Second)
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
	return &Sink{
		cfg: cfg, target: target,
		transport: tlsreload.NewTransport(&http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			TLSClientConfig:        cfg.TLS,
			DisableCompression:     true,
			IdleConnTimeout:        time.Minute,
			MaxResponseHeaderBytes: 64 << 10,
		}),
		backoff: backoff.NewExponentialBackOff(
			backoff.WithInitialInterval(250*time.Millisecond), backoff.WithMultiplier(2), backoff.WithMaxElapsedTime(0),
			backoff.WithMaxInterval(50*time.Second), backoff.WithRandomizationFactor(0.2)), // a minute at most
	}, nil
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
	for began := time.Now(); done < len(messages); {
		if time.Since(began) > turn {
			return &connector.BusyError{Err: fmt.Errorf("the webhook at %s is slow: it took %d of %d events in %s", s.target.url.Host, done, len(messages), turn)}
		}
		// A request that failed is repeated as it was, under the same id, however many messages are offered now.
		rest := messages[done:]
		if len(s.refused) > 0 && s.refused[0].ID == rest[0].ID && s.refused[0].Epoch == rest[0].Epoch {
			rest = s.refused
		}
		p := formats[s.cfg.Format].next(rest)
		covered := rest[:p.count]
		s.refused = nil
		if p.body != nil {
			if err := s.send(ctx, p); err != nil {
				s.refused = slices.Clone(covered)
				return s.hold(ctx, covered, err)
			}
			s.backoff.Reset()
		}
		s.acknowledged.Add(covered)
		done += p.count
	}
	s.acknowledged.Finish(messages)
	return nil
}

// hold turns a failed request into what the pipeline is to do.
func (s *Sink) hold(ctx context.Context, held []connector.Message, cause error) error {
	// The next attempt looks the host up again, in case it has moved.
	s.failed = true
	s.transport.CloseIdleConnections()

	what := fmt.Sprintf("event %s (%s, subject %q)", held[0].ID, held[0].Type, held[0].Subject)
	if len(held) > 1 {
		what = fmt.Sprintf("the batch of %d that begins with %s", len(held), what)
	}
	err := fmt.Errorf("the webhook at %s did not take %s: %w", s.target.url.Host, what, cause)
	refused, _ := errors.AsType[*refusal](cause)
	switch {
	case ctx.Err() != nil:
		return err
	case refused != nil && refused.status == http.StatusGone:
		return connector.Stop("%w", err)
	case refused != nil && refused.retryAfter > 0:
		return &connector.BusyError{Wait: refused.retryAfter, Err: err}
	}
	return &connector.BusyError{Wait: min(s.backoff.NextBackOff(), time.Minute), Err: err}
}

// Close drops the connection.
func (s *Sink) Close() { s.transport.CloseIdleConnections() }
