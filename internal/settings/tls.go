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

// A tlsUse is what the schemes of some addresses say of TLS.
type tlsUse uint8

const allowed, calledFor, ruledOut tlsUse = 0, 1, 2

var webSchemes = map[string]tlsUse{"http": ruledOut, "https": calledFor}

// config returns nil if TLS is not to be used for the variable address.
func (v *TLS) config(r *Reader, address any, use tlsUse) *tls.Config {
	switch {
	case use&calledFor == 0 && !v.Enabled && v.CAFile.Path+v.CertFile.Path+v.KeyFile.Path+v.ServerName == "":
		return nil
	case r.Given(&v.Enabled) && !v.Enabled:
		r.Fail(&v.Enabled, "it is false, although %s or another TLS setting calls for TLS", r.Name(address))
	case use&ruledOut != 0:
		r.Fail(address, "one scheme rules out TLS, although another address or a TLS setting calls for it")
	}

	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: v.ServerName}
	var err error
	if v.CAFile.Path != "" {
		if config.RootCAs, err = v.authorities(); err != nil && !r.find(&v.CAFile).refused {
			r.mistakes = append(r.mistakes, err)
		}
		tlsreload.Authorities(config, v.authorities)
	}
	r.need(&v.KeyFile, &v.CertFile)
	r.need(&v.CertFile, &v.KeyFile)
	if v.CertFile.Path != "" && v.KeyFile.Path != "" {
		// Read at each handshake, so that a renewed certificate needs no restart.
		config.GetClientCertificate = v.clientCertificate
		if _, err = v.clientCertificate(nil); err != nil && !r.find(&v.CertFile).refused && !r.find(&v.KeyFile).refused {
			r.mistakes = append(r.mistakes, err)
		}
	}
	return config
}

func (v *TLS) authorities() (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	pem, err := v.CAFile.Read()
	if err == nil && !pool.AppendCertsFromPEM([]byte(pem)) {
		err = fmt.Errorf("%s: the file holds no PEM certificate", v.CAFile.name)
	}
	return pool, err
}

func (v *TLS) clientCertificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	cert, certErr := v.CertFile.Read()
	key, keyErr := v.KeyFile.Read()
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	if err != nil {
		return nil, fmt.Errorf("%s and %s: they are not a PEM certificate and its unencrypted key: %w", v.CertFile.name, v.KeyFile.name, err)
	}
	return &pair, nil
}
