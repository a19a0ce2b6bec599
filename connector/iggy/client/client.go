// Package client reads Apache Iggy's metadata change log over HTTP: it logs in,
// asks for pages, checks them, and chooses among the nodes of a cluster.
// It does not retry a failure: that is the caller's policy.
//
// Make one [Client] for a cluster, and take a [Reader] from it for each cursor.
package client

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"iggybridge/internal/base/tlsreload"
)

const (
	defaultTimeout     = 10 * time.Second
	defaultMaxResponse = 64 << 20
)

// Credentials are a user name and password, or a personal access token. The
// user must be root or have the global manage_servers permission.
type Credentials struct {
	Username, Password, Token string
}

// Config describes an Iggy cluster. Nodes and Credentials are required.
type Config struct {
	// Nodes holds each node's own address, such as "http://iggy-n0:3000". Behind
	// one load balancer, logins and choosing a node cannot work.
	Nodes []string
	// Credentials is called for every login, so that secrets can be rotated.
	Credentials func() (Credentials, error)
	// Timeout bounds one request. The default is 10 s.
	Timeout time.Duration
	// MaxResponse bounds one answer, in bytes. The default is 64 MiB.
	MaxResponse int64
	// TLS is for nodes whose address begins with https. The default trusts the system's authorities.
	TLS *tls.Config
	// Logger is told when a reader moves to another node, and when one of several nodes refuses the client.
	// The default is [slog.Default].
	Logger *slog.Logger
}

// A Client holds one login for each node, which its readers share. It is safe for concurrent use.
type Client struct {
	nodes []*node
	log   *slog.Logger
}

// NewClient checks cfg. It does not connect.
func NewClient(cfg Config) (*Client, error) {
	if len(cfg.Nodes) == 0 || cfg.Credentials == nil {
		return nil, errors.New("an Iggy client needs at least one node, and credentials")
	}
	c := &Client{log: cmp.Or(cfg.Logger, slog.Default())}
	refusalLog := c.log
	if len(cfg.Nodes) == 1 {
		refusalLog = slog.New(slog.DiscardHandler) // the caller gets the refusal as an error
	}
	for i, address := range cfg.Nodes {
		if !isNodeAddress(address) {
			return nil, fmt.Errorf("the address of Iggy node %d must look like http://host:port, without credentials", i+1)
		}
		c.nodes = append(c.nodes, &node{
			url:         strings.TrimRight(address, "/"),
			http:        newHTTPClient(cfg),
			refusals:    refusals{log: refusalLog.With("node", address)},
			credentials: cfg.Credentials,
			maxResponse: cmp.Or(cfg.MaxResponse, defaultMaxResponse),
			loginTurn:   make(chan struct{}, 1),
		})
	}
	return c, nil
}

func isNodeAddress(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	isHTTP := u.Scheme == "http" || u.Scheme == "https"
	hasExtras := u.User != nil || u.RawQuery != "" || u.Fragment != ""
	return isHTTP && u.Host != "" && !hasExtras
}

func newHTTPClient(cfg Config) *http.Client {
	var protocols http.Protocols
	protocols.SetHTTP1(true) // with HTTP/2, a connection that has failed stays in use while any request is on it
	return &http.Client{
		Timeout: cmp.Or(cfg.Timeout, defaultTimeout),
		Transport: tlsreload.NewTransport(&http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			TLSClientConfig:        cfg.TLS,
			Protocols:              &protocols,
			DisableCompression:     true,
			MaxIdleConnsPerHost:    8,
			IdleConnTimeout:        time.Minute,
			MaxResponseHeaderBytes: 64 << 10,
		}),
		// A redirect would carry the credentials to an address that nobody configured.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Close drops idle connections. It does not log out, which would leave a record in the log.
func (c *Client) Close() {
	for _, n := range c.nodes {
		n.http.CloseIdleConnections()
	}
}
