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

// An Address is one entry of a list of servers. Any part but the host may be
// empty. No error repeats one: where it is malformed, any part may be a secret.
type Address struct {
	Scheme, Path         string
	userinfo, host, port string
}

var hostName = regexp.MustCompile(`^[a-z0-9_][a-z0-9_.-]*$`)

func isIP(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

func isHost(host string) bool { return isIP(host) || hostName.MatchString(host) }

// parseAddress takes everything before the last "@" as credentials, unlike
// [url.Parse], so that a password or token may hold "/", "?", "#" and "@".
// Even with an error, the result has the scheme and the credentials.
func parseAddress(text string) (Address, error) {
	var a Address
	if scheme, rest, ok := strings.Cut(text, "://"); ok && !strings.Contains(scheme, ":") {
		a.Scheme = strings.ToLower(scheme)
		text = rest
	}
	if at := strings.LastIndex(text, "@"); at >= 0 {
		a.userinfo = text[:at]
		text = text[at+1:]
	}
	u, err := url.Parse("//" + text)
	if err != nil {
		return a, errors.New("is not of the form host:port")
	}
	a.host = strings.ToLower(u.Hostname())
	a.port = u.Port()
	a.Path = strings.TrimRight(u.EscapedPath(), "/")

	lacksBrackets := strings.Contains(a.host, ":") && !strings.HasPrefix(text, "[")
	port, portErr := strconv.ParseUint(a.port, 10, 16)
	hasBadPort := a.port != "" && (portErr != nil || port == 0)
	switch {
	case !isHost(a.host) || lacksBrackets:
		return a, errors.New("has no valid host (an IPv6 address goes in brackets)")
	case hasBadPort:
		return a, errors.New("has a port that is not from 1 to 65535")
	case u.RawQuery != "" || u.Fragment != "":
		return a, errors.New(`has options after "?" or "#", which the bridge does not take`)
	}
	return a, nil
}

// HostPort returns the host alone if there is neither a port nor a default.
func (a Address) HostPort(defaultPort string) string {
	port := cmp.Or(a.port, defaultPort)
	return strings.TrimSuffix(net.JoinHostPort(a.host, port), ":")
}

// Schemes are those that an address may have, each with what it says of TLS.
type Schemes map[string]TLSUse

// Servers is a list of addresses that has been parsed.
type Servers struct {
	// Addresses has each good one once.
	Addresses []Address
	// TLS is what their schemes say between them.
	TLS TLSUse

	variable *[]string
	userinfo string
}

// Servers parses a variable whose addresses have one of the schemes, or none. The cure is for any other.
func (r *Reader) Servers(list *[]string, schemes Schemes, cure string) Servers {
	s := Servers{variable: list}
	for i, entry := range *list {
		a, err := parseAddress(entry)
		if i == 0 {
			s.userinfo = a.userinfo
		}
		use, known := schemes[a.Scheme]
		switch {
		case a.Scheme != "" && !known:
			r.Fail(list, "address %d has the wrong scheme: %s", i+1, cure)
		case a.userinfo != "" && a.userinfo != s.userinfo:
			r.Fail(list, "address %d has other credentials than the first (in a password, write a comma as %%2C, a space as %%20 and a quote as %%22)", i+1)
		case err != nil:
			r.Fail(list, "address %d %v", i+1, err)
		case !slices.Contains(s.Addresses, a):
			s.Addresses = append(s.Addresses, a)
			s.TLS |= use
		}
	}
	return s
}

// A ListenAddress is host:port, or empty for off.
type ListenAddress string

// Decode implements envconfig.Decoder.
func (a *ListenAddress) Decode(text string) error {
	if Word(text) == "off" {
		return nil
	}
	bare := strings.TrimPrefix(strings.ToLower(text), "http://")
	bare = strings.TrimRight(bare, "/")
	if _, err := strconv.Atoi(bare); err == nil {
		return fmt.Errorf("a port alone does not say who may connect: write 127.0.0.1:%[1]s for this host, or :%[1]s for all", bare)
	}
	if !isListenAddress(bare) {
		return Invalid(text, "is neither off nor of the form host:port, as in 127.0.0.1:8099")
	}
	*a = ListenAddress(bare)
	return nil
}

func isListenAddress(text string) bool {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		return false
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return false
	}
	return host == "" || isHost(host)
}
