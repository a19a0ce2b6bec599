package settings

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
)

// tls returns nil if the connections to these servers are not to use TLS.
func (p *parser) tls(v tlsVariables, s servers) *tls.Config {
	wanted := s.secure || v.CAFile.text()+v.CertFile.text()+v.KeyFile.text()+v.ServerName.text() != ""
	switch v.Enabled.word() {
	case "":
	case "true", "yes", "on", "1":
		wanted = true
	case "false", "no", "off", "0":
		if wanted {
			p.fail(v.Enabled, "it is false, although %s or another TLS setting calls for TLS", s.from.name)
		}
	default:
		p.fail(v.Enabled, "%s is neither true nor false", mention(v.Enabled.text()))
	}
	if !wanted {
		return nil
	}
	if s.plain {
		p.fail(s.from, "one scheme rules out TLS, although another address or a TLS setting calls for it")
	}

	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: v.ServerName.text()}
	if v.CAFile.text() != "" {
		config.RootCAs = x509.NewCertPool()
		if pem, err := readFile(v.CAFile.text()); err != nil {
			p.fail(v.CAFile, "%v", err)
		} else if !config.RootCAs.AppendCertsFromPEM(pem) {
			p.fail(v.CAFile, "the file holds no PEM certificate")
		}
	}
	switch cert, key := v.CertFile.text(), v.KeyFile.text(); {
	case cert != "" && key == "":
		p.fail(v.KeyFile, "it is missing, although %s is set", v.CertFile.name)
	case cert == "" && key != "":
		p.fail(v.CertFile, "it is missing, although %s is set", v.KeyFile.name)
	case cert != "":
		// Read at each handshake, so that a renewed certificate needs no restart.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return v.clientCertificate() }
		if _, err := v.clientCertificate(); err != nil {
			p.mistakes = append(p.mistakes, err)
		}
	}
	return config
}

func (v tlsVariables) clientCertificate() (*tls.Certificate, error) {
	cert, err := secret{from: v.CertFile, path: v.CertFile.text()}.read()
	if err != nil {
		return nil, err
	}
	key, err := secret{from: v.KeyFile, path: v.KeyFile.text()}.read()
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
	if err != nil {
		return nil, fmt.Errorf("%s and %s: they are not a PEM certificate and its unencrypted key: %w", v.CertFile.name, v.KeyFile.name, err)
	}
	return &pair, nil
}
