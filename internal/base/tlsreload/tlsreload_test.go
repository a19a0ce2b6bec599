package tlsreload_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"

	"iggybridge/internal/base/tlsreload"
)

func TestARenewedAuthorityIsTrustedAfterOneFailure(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()

	onDisk := x509.NewCertPool()
	config := &tls.Config{RootCAs: onDisk}
	tlsreload.Authorities(config, func() (*x509.CertPool, error) { return onDisk, nil })
	get := func(client *http.Client) error {
		response, err := client.Get(server.URL)
		if err == nil {
			response.Body.Close()
		}
		return err
	}
	client := &http.Client{Transport: tlsreload.NewTransport(&http.Transport{TLSClientConfig: config})}
	defer client.CloseIdleConnections()

	onDisk = x509.NewCertPool()
	onDisk.AddCert(server.Certificate())
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](get(client)); !untrusted {
		t.Fatal("the old authorities trusted the server")
	}
	if err := get(client); err != nil {
		t.Fatal(err)
	}

	config.ServerName = "another.test"
	client.Transport = tlsreload.NewTransport(&http.Transport{TLSClientConfig: config})
	if _, wrong := errors.AsType[x509.HostnameError](get(client)); !wrong {
		t.Error("the host's name was not checked")
	}
}

func TestAFileThatCannotBeReadLeavesTheFirstAuthorities(t *testing.T) {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	tlsreload.Authorities(config, func() (*x509.CertPool, error) { return nil, io.ErrUnexpectedEOF })
	if tlsreload.Current(config).RootCAs != config.RootCAs {
		t.Error("it fell back on the system's authorities")
	}
}
