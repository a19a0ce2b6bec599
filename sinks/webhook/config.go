// Package webhook posts events to a URL, in order and at least once, as the
// Standard Webhooks specification describes. It sends them as they are, through
// an expression that gives the body, or as lines for a chat service.
//
// A 2xx answer acknowledges, and 410 stops the sink. A request that is refused
// for what it holds is split, down to one event. After anything else the same
// event is sent again, for ever. Of an [Endpoint], only the URL's host is ever shown.
package webhook

import (
	"crypto/tls"
	"slices"
	"time"
)

// Config describes the receiver. Only Endpoint is required.
type Config struct {
	// Endpoint is called by [New], and again before each request, so that secrets can be replaced.
	Endpoint func() (Endpoint, error)
	// Format is [CloudEvents] by default.
	Format Format
	// Timeout bounds one request. The default is 15 s.
	Timeout time.Duration
	// TLS is for an https URL. Nil trusts the system's authorities.
	TLS *tls.Config
	// Cluster, unless it is empty, is named in each post to a chat service.
	Cluster string
	// Route is the name that a cure gives to `iggybridge skip`. Without it, no cure mentions that command.
	Route string
	// SettingPrefix goes before TO, SECRET and the like where an error names
	// them, as in BRIDGE_ROUTE_ALERTS_.
	SettingPrefix string
}

// An Endpoint holds the settings that are secret.
type Endpoint struct {
	// URL begins with https:// or http://. A user and password in it are sent as basic authentication.
	URL string
	// Secrets each sign every request. One is whsec_ and a key of at least 24 bytes in base64.
	Secrets []string
	// Authorization is the whole value of that header.
	Authorization string
	// Headers is a comma list of Name=value, with percent-encoded values. It may replace Content-Type.
	Headers string
	// Body is a CEL expression whose value is sent in place of each event. The chat formats take none.
	Body string
}

func (e Endpoint) equal(other Endpoint) bool {
	return e.URL == other.URL &&
		slices.Equal(e.Secrets, other.Secrets) &&
		e.Authorization == other.Authorization &&
		e.Headers == other.Headers &&
		e.Body == other.Body
}

// A SettingError is one mistake in a [Config] or its [Endpoint]. It quotes no value.
type SettingError struct {
	// Setting is the likes of TO or SECRET, after [Config.SettingPrefix].
	Setting string
	Problem string
}

func (e *SettingError) Error() string { return e.Setting + ": " + e.Problem }

func (c *Config) mistake(setting, problem string) error {
	return &SettingError{Setting: c.SettingPrefix + setting, Problem: problem}
}

// chat is nil unless the format is that of a chat service.
func (c *Config) chat() *chatService { return formats[c.Format].chat }
