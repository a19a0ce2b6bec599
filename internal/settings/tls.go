package settings

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"iggybridge/internal/base/tlsreload"
)

// TLS holds the variables of one kind of connection.
type TLS struct {
	Enabled    bool   `desc:"Either true or false. By default true if the address or another TLS setting calls for TLS."`
	CAFile     File   `split_words:"true" desc:"A PEM file of the authorities to trust, in place of the system's."`
	CertFile   File   `split_words:"true" desc:"A PEM file with the client certificate."`
	KeyFile    File   `split_words:"true" desc:"A PEM file with the client certificate's key."`
	ServerName string `split_words:"true" desc:"The name to expect in the server's certificate, if not that of its address."`
}

// A TLSUse is what the schemes of some addresses say of TLS. Those of several are joined with |.
type TLSUse uint8

// What one scheme can say.
const (
	TLSAllowed   TLSUse = 0
	TLSCalledFor TLSUse = 1
	TLSRuledOut  TLSUse = 2
)

// Config returns nil if TLS is not to be used. The address is the variable whose schemes gave use.
func (v *TLS) Config(r *Reader, address any, use TLSUse) *tls.Config {
	hasFiles := v.CAFile.path != "" || v.CertFile.path != "" || v.KeyFile.path != ""
	wanted := use&TLSCalledFor != 0 || v.Enabled || hasFiles || v.ServerName != ""
	if !wanted {
		return nil
	}
	switch {
	case r.Given(&v.Enabled) && !v.Enabled:
		r.Fail(&v.Enabled, "it is false, although %s or another TLS setting calls for TLS", r.Name(address))
	case use&TLSRuledOut != 0:
		r.Fail(address, "one scheme rules out TLS, although another address or a TLS setting calls for it")
	}

	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: v.ServerName}
	if v.CAFile.path != "" {
		v.trustAuthorities(r, config)
	}
	r.RequireWith(&v.KeyFile, &v.CertFile)
	r.RequireWith(&v.CertFile, &v.KeyFile)
	if v.CertFile.path != "" && v.KeyFile.path != "" {
		v.offerCertificate(r, config)
	}
	return config
}

func (v *TLS) trustAuthorities(r *Reader, config *tls.Config) {
	pool, err := v.authorities()
	if err != nil && !r.find(&v.CAFile).refused {
		r.Note(err)
	}
	config.RootCAs = pool
	tlsreload.Authorities(config, v.authorities)
}

// offerCertificate has the files read at each handshake, so that a renewed certificate needs no restart.
func (v *TLS) offerCertificate(r *Reader, config *tls.Config) {
	config.GetClientCertificate = v.clientCertificate
	if r.find(&v.CertFile).refused || r.find(&v.KeyFile).refused {
		return
	}
	if _, err := v.clientCertificate(nil); err != nil {
		r.Note(err)
	}
}

func (v *TLS) authorities() (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	pem, err := v.CAFile.read()
	if err == nil && !pool.AppendCertsFromPEM([]byte(pem)) {
		err = fmt.Errorf("%s: the file holds no PEM certificate", v.CAFile.name)
	}
	return pool, err
}

func (v *TLS) clientCertificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	cert, certErr := v.CertFile.read()
	key, keyErr := v.KeyFile.read()
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	if err != nil {
		return nil, fmt.Errorf("%s and %s: they are not a PEM certificate and its unencrypted key: %w", v.CertFile.name, v.KeyFile.name, err)
	}
	return &pair, nil
}
