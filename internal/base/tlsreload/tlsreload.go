// Package tlsreload lets a client trust an authority whose file was renewed in place.
//
// A [tls.Config] can call back for the client's certificate, but not for its
// authorities, and a VerifyConnection hook is not told a host that is an IP
// address. So the callback travels in GetConfigForClient, which crypto/tls
// ignores in a client, and whoever dials asks [Current] first.
package tlsreload

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"sync/atomic"
)

// Authorities makes [Current] take config's authorities from read. While read
// fails, as it may in the middle of a renewal, those in config.RootCAs are used.
func Authorities(config *tls.Config, read func() (*x509.CertPool, error)) {
	config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		pool, err := read()
		return &tls.Config{RootCAs: pool}, err
	}
}

// Current returns a copy of config for the next connection, or nil for nil.
func Current(config *tls.Config) *tls.Config {
	config = config.Clone()
	if config == nil || config.GetConfigForClient == nil {
		return config
	}
	fresh, err := config.GetConfigForClient(new(tls.ClientHelloInfo))
	if err == nil && fresh != nil {
		config.RootCAs = fresh.RootCAs
	}
	return config
}

// A Transport is an [http.Transport] that takes the [Current] TLS settings after each failed request.
type Transport struct {
	model   *http.Transport
	current atomic.Pointer[http.Transport]
}

// NewTransport uses copies of model, which it limits to HTTP/1.
func NewTransport(model *http.Transport) *Transport {
	// Otherwise the copy of a model with no TLS settings would offer HTTP/2, and then not speak it.
	model.Protocols = new(http.Protocols)
	model.Protocols.SetHTTP1(true)
	t := &Transport{model: model}
	t.current.Store(t.fresh())
	return t
}

func (t *Transport) fresh() *http.Transport {
	next := t.model.Clone()
	next.TLSClientConfig = Current(next.TLSClientConfig)
	return next
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	used := t.current.Load()
	response, err := used.RoundTrip(request)
	mayNeedNewAuthority := err != nil && request.URL.Scheme == "https" && request.Context().Err() == nil
	if mayNeedNewAuthority {
		t.replace(used)
	}
	return response, err
}

// replace takes a fresh transport in place of used, unless another request has done so already.
func (t *Transport) replace(used *http.Transport) {
	replaced := t.current.CompareAndSwap(used, t.fresh())
	if replaced {
		used.CloseIdleConnections()
	}
}

// CloseIdleConnections is what [http.Client] calls by that name.
func (t *Transport) CloseIdleConnections() { t.current.Load().CloseIdleConnections() }
