package nats

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// A server is one address of the list. Only its host is safe to show.
type server struct {
	index     int
	url, host string
}

func (s server) isWebSocket() bool { return strings.HasPrefix(s.url, "ws") }

// servers reads the URL. An error quotes none of it, since it may hold a secret.
func (c *Config) servers() ([]server, error) {
	servers, ok := parseServers(c.URL)
	if !ok {
		return nil, fmt.Errorf("%s must list addresses such as nats://host:4222 or wss://host/path, "+
			"with any of , / ? # %% in a password or token percent-encoded", c.setting("URL"))
	}
	if c.TLSFirst && slices.ContainsFunc(servers, server.isWebSocket) {
		return nil, fmt.Errorf("%s is not for WebSockets, where wss:// in %s does the same", c.setting("TLS_FIRST"), c.setting("URL"))
	}
	return servers, nil
}

func parseServers(list string) (servers []server, ok bool) {
	previous := ""
	for text := range strings.SplitSeq(list, ",") {
		text = strings.TrimSpace(text)
		if text == "" {
			continue
		}
		if !strings.Contains(text, "://") {
			// The first half of such a secret looks like a host, and would be shown.
			commaWasInSecret := previous != "" && !strings.Contains(previous, "@") && strings.Contains(text, "@")
			if commaWasInSecret {
				return nil, false
			}
			text = "nats://" + text
		}
		u, err := url.Parse(text)
		if err != nil || !isServerURL(u) {
			return nil, false
		}
		// u.String would undo the escaping of a comma, at which the client splits the list again.
		servers = append(servers, server{index: len(servers), url: u.Scheme + text[len(u.Scheme):], host: u.Host})
		previous = text
	}
	return servers, len(servers) > 0
}

func isServerURL(u *url.URL) bool {
	if u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "" {
		return false
	}
	switch u.Scheme {
	case "nats", "tls":
		return strings.Trim(u.Path, "/") == ""
	case "ws", "wss":
		return !strings.Contains(u.Path, "@") // or else the path began at a slash in a secret
	}
	return false
}
