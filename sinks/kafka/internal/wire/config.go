package wire

import (
	"crypto/tls"
	"time"
)

// Config says how to reach a cluster. It must not change once it is in use.
type Config struct {
	// Brokers are host:port addresses, at least one, from which the rest of the cluster is found.
	Brokers []string
	// ClientID is the name under which brokers log the client, and apply quotas to it.
	ClientID string
	// TLS is nil for plain connections.
	TLS *tls.Config
	// Login is nil where the brokers demand none.
	Login *Login

	// Explain, if set, is given each [Error] as it arises, and returns the error to use in its
	// place. That should wrap it, or the client cannot tell which failures are worth a retry.
	Explain func(*Error) error
	// IsFinal, if set, reports whether an error makes it pointless to ask another broker.
	IsFinal func(error) bool
	// ReadsThrottled, if set, is told when a quota slows a reader, at most once a minute for each.
	ReadsThrottled func(broker, topic string, throttle time.Duration)
}

func (c *Config) explain(e *Error) error {
	if c.Explain == nil {
		return e
	}
	return c.Explain(e)
}

func (c *Config) isFinal(err error) bool { return c.IsFinal != nil && c.IsFinal(err) }
