package webhook

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"iggybridge/connector/entity/where"
)

// shortestKey is in bytes, and is what Standard Webhooks asks for.
const shortestKey = 24

// A target is an [Endpoint] that was found valid.
type target struct {
	given Endpoint

	url           *url.URL
	keys          [][]byte
	authorization string
	headers       http.Header
	// body is nil if events are sent as they are.
	body *where.Body
}

// readTarget returns known, which may be nil, if the endpoint has not changed.
// It returns the error of Endpoint as it is, or else joins a [*SettingError] for every mistake.
func (c *Config) readTarget(known *target) (*target, error) {
	e, err := c.Endpoint()
	if err != nil {
		return nil, err
	}
	if known != nil && known.given.equal(e) {
		return known, nil
	}
	u, urlErr := c.parseURL(e.URL)
	authorization, authorizationErr := c.authorization(e.Authorization, u)
	keys, keysErr := c.decodeKeys(e.Secrets)
	headers, headersErr := c.parseHeaders(e.Headers, authorization != "")
	body, bodyErr := c.compileBody(e.Body)
	if err := errors.Join(urlErr, authorizationErr, keysErr, headersErr, bodyErr); err != nil {
		return nil, err
	}
	return &target{given: e, url: u, keys: keys, authorization: authorization, headers: headers, body: body}, nil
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
	if chat := c.chat(); chat != nil && chat.completeURL != nil {
		chat.completeURL(u)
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
	const advice = "such as `openssl rand -base64 32` prints"
	var mistakes []error
	for i, secret := range secrets {
		encoded, prefixed := strings.CutPrefix(secret, "whsec_")
		key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
		switch {
		case !prefixed || err != nil:
			problem := fmt.Sprintf("secret %d must be whsec_ and a key in base64, %s", i+1, advice)
			mistakes = append(mistakes, c.mistake("SECRET", problem))
		case len(key) < shortestKey:
			problem := fmt.Sprintf("secret %d is too short: its key needs at least %d bytes, %s", i+1, shortestKey, advice)
			mistakes = append(mistakes, c.mistake("SECRET", problem))
		}
		keys = append(keys, key)
	}
	return keys, errors.Join(mistakes...)
}

func (c *Config) compileBody(expression string) (*where.Body, error) {
	if expression != "" && c.chat() != nil {
		return nil, c.mistake("BODY", fmt.Sprintf("the format %s makes its own body: unset this, or %sFORMAT", c.Format, c.SettingPrefix))
	}
	body, err := where.CompileBody(expression)
	if err != nil {
		return nil, c.mistake("BODY", "the expression is wrong "+err.Error())
	}
	return body, nil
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
