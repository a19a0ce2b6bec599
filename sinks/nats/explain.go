package nats

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/connector"
)

// explain adds the cure to an error of the connection that needs an operator.
func (c *Config) explain(err error) error {
	denied := errors.Is(err, nats.ErrPermissionViolation)
	switch {
	case denied && saysSubscription.in(err.Error()):
		return connector.Refuse("%w: grant that to the bridge's NATS user, or give the prefix that it may subscribe under in %s",
			err, c.setting("INBOX_PREFIX"))
	case denied:
		return connector.Refuse("%w: grant that to the bridge's NATS user", err)
	case isFailedLogin(err):
		return connector.Refuse("%w: check the credentials in %s or the other %s settings", err, c.setting("URL"), c.setting(""))
	}
	return err
}

// explainGreeting is for a failure between dialling and being logged in. Until the
// other side has been heard, it may as well be a proxy with no server behind it.
func (c *Config) explainGreeting(err error, heard bool) error {
	text := err.Error()
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case isInvalid && invalid.Reason == x509.Expired:
		return connector.Refuse("%w: renew the server's certificate, or correct this machine's clock", err)
	case untrusted:
		return connector.Refuse("%w: check the host in %s, and name the server's authority in %s", err, c.setting("URL"), c.setting("TLS_CA_FILE"))
	case saysTLSAlert.in(text), saysHungUpAfterTLS.in(text): // hanging up may overtake the alert
		return connector.Refuse("%w: give a client certificate that the server trusts in %s and %s",
			err, c.setting("TLS_CERT_FILE"), c.setting("TLS_KEY_FILE"))
	case notTLS:
		return connector.Refuse("%w: this port does not begin with TLS: unset %s, or use ws:// for wss://", err, c.setting("TLS_FIRST"))
	case errors.Is(err, nats.ErrSecureConnWanted):
		return connector.Refuse("%w: turn TLS on in the server, or drop tls:// and the %s settings", err, c.setting("TLS_"))
	case saysNoWebSocket.in(text):
		return fmt.Errorf("%w: a web server or proxy answered in NATS's place: check the path in %s, and that WebSockets are passed on",
			err, c.setting("URL"))
	case errors.Is(err, nats.ErrNoInfoReceived), saysNotHTTP.in(text):
		return fmt.Errorf("what answers there does not speak the protocol: check the scheme and the port in %s", c.setting("URL"))
	case !heard:
		return fmt.Errorf("the port is open, but no greeting came (%w): if the server has handshake_first, set %s; "+
			"otherwise it has stalled, a proxy before it cannot reach it, or this is not its port for clients", err, c.setting("TLS_FIRST"))
	}
	return c.explain(err)
}

// explainPublish names the limit behind a write that failed.
func (s *sink) explainPublish(err error) error {
	title := s.names.title
	var cure string
	switch {
	case hasCode(err, codeAccountFull):
		cure = "the account's storage is full: raise its max_file (max_mem for a stream in memory), or free some"
	case hasCode(err, codeServerFull):
		cure = "the server's storage is full: raise its max_file_store (max_memory_store for a stream in memory), or free some"
	case hasCode(err, codeStoreFailed) && saysLimitExceeded.in(err.Error()):
		cure = "it is full, and discards new messages: raise its max_bytes or max_msgs"
	case errors.Is(err, nats.ErrNoResponders):
		cure = "it has no leader, or was deleted"
	case errors.Is(err, errSilent) && s.info.Config.Replicas <= 1:
		return fmt.Errorf("cannot publish to %s: %w, or the account has reached its max_file in the middle of the batch", title, err)
	default:
		return fmt.Errorf("cannot publish to %s: %w", title, err)
	}
	return fmt.Errorf("cannot publish to %s (%w): %s", title, err, cure)
}

// explainCreate names the cure for a stream that the server will not create.
func (s *sink) explainCreate(stream *jetstream.StreamConfig, err error) error {
	title := s.names.title
	replicasSetting := s.cfg.setting("REPLICAS")
	var cure string
	switch {
	case hasCode(err, codeNoPeers): // no refusal: they may be starting, and fewer replicas would be for ever
		return fmt.Errorf("cannot create %s with %d replicas (%w): start more nodes or give them storage, or lower %s",
			title, stream.Replicas, err, replicasSetting)
	case hasCode(err, codeNotClustered):
		return connector.Refuse("cannot create %s with %d replicas outside a cluster: unset %s", title, stream.Replicas, replicasSetting)
	case hasCode(err, codeMaxBytesRequired):
		cure = "give its size in " + s.cfg.setting("MAX_BYTES")
	case hasCode(err, codeNoRoom, codeMaxBytesTooHigh):
		cure = fmt.Sprintf("lower %s, or raise the storage limit of the account or the server", s.cfg.setting("MAX_BYTES"))
	case hasCode(err, codeNoTier):
		cure = fmt.Sprintf("the account allows no stream with %d replicas, so give another number in %s", stream.Replicas, replicasSetting)
	case hasCode(err, codeTooManyStreams):
		cure = "raise the account's max_streams, or delete a stream"
	case hasCode(err, codeOverlap):
		cure = fmt.Sprintf("take %s from the other stream, or choose another name or %s",
			strings.Join(stream.Subjects, " and "), s.cfg.streamSetting("SUBJECT_PREFIX"))
	case isBadRequest(err), hasCode(err, codeInvalidConfig):
		cure = "clear that, or create it in advance"
	default:
		return fmt.Errorf("cannot create %s: %w", title, err)
	}
	return connector.Refuse("cannot create %s (%w): %s", title, err, cure)
}

func (s *sink) missingError() error {
	return fmt.Errorf("%s does not exist: the bridge creates it when it first runs", s.names.title)
}
