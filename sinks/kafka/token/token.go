// Package token gets and renews the tokens with which a Kafka sink logs in.
//
// Give a [Source]'s methods to the sink's Config, as Token and TokenRefused. One
// source can serve any number of sinks. No error holds a token or a secret.
package token

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	// fetchTimeout bounds one attempt to get a token.
	fetchTimeout = 8 * time.Second
	// renewalWait is how long a login waits for a new token while the old one is still valid.
	renewalWait = 500 * time.Millisecond
	// retryPause spaces the renewals of a token that has not expired.
	retryPause = 5 * time.Second
	// assumedLifetime is that of a token whose issuer names none.
	assumedLifetime = time.Minute
)

// A Source keeps a token, and renews it at the first login in the second half
// of its life. While that fails, the old one serves until it expires.
// It is safe for concurrent use.
type Source struct {
	fetch    fetchFunc
	log      *slog.Logger
	fetching singleflight.Group

	mu    sync.Mutex
	token string
	// lastFetch is when the last attempt ended, whether or not it got a token.
	lastFetch time.Time
	renewAt   time.Time
	expires   time.Time
}

// A fetchFunc gets a new token. The time is zero if its issuer names none.
type fetchFunc func(context.Context) (token string, expires time.Time, err error)

// logger is looked up late, since a program may set the default after it has made its sources.
func (s *Source) logger() *slog.Logger {
	if s.log == nil {
		return slog.Default()
	}
	return s.log
}

// Token returns a token that has not expired.
func (s *Source) Token(ctx context.Context) (string, error) {
	old, due := s.current()
	if !due {
		return old, nil
	}
	var impatient <-chan time.Time
	if old != "" {
		impatient = time.After(renewalWait)
	}
	// Other logins share the renewal, so it must outlive this one.
	renewed := s.fetching.DoChan("", func() (any, error) { return s.renew(context.WithoutCancel(ctx)) })
	for {
		select {
		case <-ctx.Done():
			return "", fmt.Errorf("wait for its issuer: %w", context.Cause(ctx))
		case <-impatient:
			if valid, _ := s.current(); valid != "" {
				return valid, nil
			}
		case result := <-renewed:
			if result.Err == nil {
				return result.Val.(string), nil
			}
			if valid, _ := s.current(); valid != "" {
				return valid, nil
			}
			return "", result.Err
		}
	}
}

// Refused brings the renewal of a token forward, since it may have been revoked.
func (s *Source) Refused(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	soon := s.lastFetch.Add(retryPause)
	if token == s.token && soon.Before(s.renewAt) {
		s.renewAt = soon
	}
}

// current returns the token unless it has expired, and whether a new one is due.
func (s *Source) current() (token string, due bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !time.Now().Before(s.expires) {
		return "", true
	}
	return s.token, !time.Now().Before(s.renewAt)
}

func (s *Source) renew(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	token, expires, err := s.fetch(ctx)

	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.lastFetch = now
	if err != nil {
		s.renewAt = now.Add(retryPause)
		if left := s.expires.Sub(now); left > 0 {
			s.logger().Warn("cannot renew the token for Kafka, and using the old one", "expires_in", left.Round(time.Second).String(), "error", err)
		}
		return "", err
	}
	if expires.IsZero() {
		expires = now.Add(assumedLifetime)
	}
	life := expires.Sub(now)
	s.token = token
	s.renewAt = now.Add(life / 2)
	s.expires = expires.Add(-life / 10) // so that no token expires on its way to the broker
	return token, nil
}
