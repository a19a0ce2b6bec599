package settings

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// An address is one entry of a list of servers. Any part but the host may be
// empty. No error repeats one: where it is malformed, any part may be a secret.
type address struct {
	scheme, userinfo, host, port, path string
}

var hostName = regexp.MustCompile(`^[a-z0-9_][a-z0-9_.-]*$`)

// parseAddress takes everything before the last "@" as credentials, unlike
// [url.Parse], so that a password or token may hold "/", "?", "#" and "@".
func parseAddress(text string) (a address, err error) {
	if scheme, rest, ok := strings.Cut(text, "://"); ok && !strings.Contains(scheme, ":") {
		a.scheme, text = strings.ToLower(scheme), rest
	}
	if at := strings.LastIndex(text, "@"); at >= 0 {
		a.userinfo, text = text[:at], text[at+1:]
	}
	u, err := url.Parse("//" + text)
	if err != nil {
		return a, errors.New("is not of the form host:port")
	}
	a.host, a.port, a.path = strings.ToLower(u.Hostname()), u.Port(), strings.TrimRight(u.EscapedPath(), "/")
	_, notIP := netip.ParseAddr(a.host)
	switch port, err := strconv.ParseUint(a.port, 10, 16); {
	case notIP != nil && !hostName.MatchString(a.host), notIP == nil && strings.Contains(a.host, ":") && text[0] != '[':
		return a, errors.New("has no valid host (an IPv6 address goes in brackets)")
	case a.port != "" && (err != nil || port == 0):
		return a, errors.New("has a port that is not from 1 to 65535")
	case u.RawQuery != "" || u.Fragment != "":
		return a, errors.New(`has options after "?" or "#", which the bridge does not take`)
	}
	return a, nil
}

func (a address) hostPort(defaultPort string) string {
	return strings.TrimSuffix(net.JoinHostPort(a.host, cmp.Or(a.port, defaultPort)), ":")
}

// servers is a parsed list.
type servers struct {
	from      *[]string
	addresses []address
	tls       tlsUse
	userinfo  string
}

// servers takes addresses with one of the schemes, or with none. The cure is for any other.
func (r *Reader) servers(list *[]string, schemes map[string]tlsUse, cure string) servers {
	s := servers{from: list}
	for i, entry := range *list {
		a, err := parseAddress(entry)
		if i == 0 {
			s.userinfo = a.userinfo
		}
		switch use, known := schemes[a.scheme]; {
		case a.scheme != "" && !known:
			r.Fail(list, "address %d has the wrong scheme: %s", i+1, cure)
		case a.userinfo != "" && a.userinfo != s.userinfo:
			r.Fail(list, "address %d has other credentials than the first (in a password, write a comma as %%2C, a space as %%20 and a quote as %%22)", i+1)
		case err != nil:
			r.Fail(list, "address %d %v", i+1, err)
		case !slices.Contains(s.addresses, a):
			s.addresses, s.tls = append(s.addresses, a), s.tls|use
		}
	}
	return s
}

// A listenAddress is empty for off.
type listenAddress string

func (a *listenAddress) Decode(text string) error {
	if Word(text) == "off" {
		return nil
	}
	bare := strings.TrimRight(strings.TrimPrefix(strings.ToLower(text), "http://"), "/")
	if _, err := strconv.Atoi(bare); err == nil {
		return fmt.Errorf("a port alone does not say who may connect: write 127.0.0.1:%[1]s for this host, or :%[1]s for all", bare)
	}
	*a = listenAddress(bare)
	host, port, err := net.SplitHostPort(bare)
	_, notPort := strconv.ParseUint(port, 10, 16)
	_, notIP := netip.ParseAddr(host)
	return require(err == nil && notPort == nil && (host == "" || notIP == nil || hostName.MatchString(host)),
		text, "is neither off nor of the form host:port, as in 127.0.0.1:8099")
}
