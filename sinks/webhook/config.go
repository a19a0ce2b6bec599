// Package webhook posts events to a URL, in order and at least once, as the
// Standard Webhooks specification describes.
//
// Any 2xx answer acknowledges, and 410 stops the sink. After anything else the
// same event is sent again, for ever. Of the URL, only the host is ever shown.
package webhook

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode"
)

// Config describes the receiver. Only Endpoint is required.
type Config struct {
	// Endpoint is called by [New], and again after each failure, so that secrets can be rotated.
	Endpoint func() (Endpoint, error)
	// Format is [CloudEvents] by default.
	Format Format
	// Timeout bounds one request. The default is 15 s.
	Timeout time.Duration
	// TLS is for an https URL. Nil trusts the system's authorities.
	TLS *tls.Config
	// SettingPrefix goes before TO, SECRET and the like where an error names
	// them, as in BRIDGE_ROUTE_ALERTS_.
	SettingPrefix string
}

// An Endpoint holds the settings that are secret.
type Endpoint struct {
	// URL begins with https:// or http://. A user and password in it are sent as basic authentication.
	URL string
	// Secrets each sign every request. One is whsec_ and a key in base64.
	Secrets []string
	// Authorization is the whole value of that header.
	Authorization string
}

// A target is an [Endpoint] that was found valid.
type target struct {
	url           *url.URL
	keys          [][]byte
	authorization string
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

// readTarget returns the error of Endpoint as it is, or else joins a [*SettingError] for every mistake.
func (c *Config) readTarget() (*target, error) {
	e, err := c.Endpoint()
	if err != nil {
		return nil, err
	}
	u, urlErr := c.parseURL(e.URL)
	authorization, authorizationErr := c.authorization(e.Authorization, u)
	keys, keysErr := c.decodeKeys(e.Secrets)
	if err := errors.Join(urlErr, authorizationErr, keysErr); err != nil {
		return nil, err
	}
	return &target{url: u, keys: keys, authorization: authorization}, nil
}

func (c *Config) parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	isWeb := err == nil && (u.Scheme == "https" || u.Scheme == "http")
	if !isWeb || u.Hostname() == "" {
		return nil, c.mistake("TO", "it must be a URL such as https://host/path, with any of / ? # % in a password percent-encoded")
	}
	if strings.ContainsFunc(text, unicode.IsSpace) {
		return nil, c.mistake("TO", "the URL holds white space: remove it, or write a space as %20")
	}
	return u, nil
}

// authorization returns the header that was given, or that of the URL's user. The URL is nil if it is wrong.
func (c *Config) authorization(given string, u *url.URL) (string, error) {
	hasUser := u != nil && u.User != nil
	if hasUser && given == "" {
		password, _ := u.User.Password()
		pair := u.User.Username() + ":" + password
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)), nil
	}
	var mistakes []error
	if hasUser {
		mistakes = append(mistakes, c.mistake("AUTHORIZATION", "it is set, although the URL holds a user: give only one"))
	}
	if strings.ContainsFunc(given, unicode.IsControl) {
		mistakes = append(mistakes, c.mistake("AUTHORIZATION", "it holds a line break or another control character"))
	}
	return given, errors.Join(mistakes...)
}

func (c *Config) decodeKeys(secrets []string) (keys [][]byte, err error) {
	var mistakes []error
	for i, secret := range secrets {
		encoded, prefixed := strings.CutPrefix(secret, "whsec_")
		key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
		if !prefixed || err != nil || len(key) == 0 {
			problem := fmt.Sprintf("secret %d must be whsec_ and a key in base64, such as `openssl rand -base64 32` prints", i+1)
			mistakes = append(mistakes, c.mistake("SECRET", problem))
		}
		keys = append(keys, key)
	}
	return keys, errors.Join(mistakes...)
}

// address is the host and port of u, which may be that of a proxy.
func address(u *url.URL) string {
	if u.Port() != "" {
		return u.Host
	}
	switch u.Scheme {
	case "https":
		return u.Host + ":443"
	case "socks5":
		return u.Host + ":1080"
	}
	return u.Host + ":80"
}
