package config

import (
	"errors"
	"strings"

	"iggybridge/internal/settings"
	"iggybridge/sinks/nats"
)

// NATS holds the variables of the sinks nats and nats-kv.
type NATS struct {
	URL           []string      `required:"true" desc:"A comma list of NATS servers."`
	Stream        string        `name:"stream" default:"IGGY_METADATA" cluster:"_" desc:"The stream of the nats sink."`
	SubjectPrefix string        `name:"subject" split_words:"true" default:"iggy.metadata" cluster:"." desc:"What the events' subjects begin with."`
	KVBucket      string        `name:"bucket" split_words:"true" default:"iggy_metadata" cluster:"_" desc:"The bucket of the nats-kv sink."`
	Replicas      int           `min:"1" max:"5" desc:"The replicas of a stream or bucket that the bridge creates. By default 1, or 3 in a cluster."`
	Domain        string        `name:"stream" desc:"The JetStream domain."`
	MaxBytes      settings.Size `split_words:"true" desc:"The size of a stream or bucket that the bridge creates, which some accounts demand. A full stream drops its oldest events."`
	InboxPrefix   string        `name:"subject" split_words:"true" desc:"What replaces _INBOX, for a user who may subscribe only under another prefix."`
	settings.Login
	Token     settings.Secret `desc:"A token to log in with."`
	NkeySeed  settings.Secret `split_words:"true" desc:"The seed of a user's NKey, to log in with."`
	CredsFile settings.File   `split_words:"true" desc:"A credentials file with a user's JWT and seed, to log in with."`
	TLS       settings.TLS
	TLSFirst  bool `split_words:"true" desc:"Set it to true to begin with TLS, for a server with handshake_first."`

	// Config is what they come to, without a retention or a logger.
	Config nats.Config `ignored:"true"`
}

var natsSchemes = settings.Schemes{
	"nats": settings.TLSAllowed,
	"tls":  settings.TLSCalledFor,
	"ws":   settings.TLSRuledOut,
	"wss":  settings.TLSCalledFor,
}

// Resolve implements [settings.Resolver].
func (v *NATS) Resolve(r *settings.Reader) {
	servers := r.Servers(&v.URL, natsSchemes, "write nats://host:4222, or tls://host:4222")
	if v.TLSFirst {
		servers.TLS |= settings.TLSCalledFor
	}
	login := r.Credentials(&v.Login, v.Token, servers)
	r.AllowOneLogin(login.Password, login.Token, v.NkeySeed, v.CredsFile.AsSecret())

	var urls []string
	for _, server := range servers.Addresses {
		urls = append(urls, natsURL(server))
	}
	v.Config = nats.Config{
		URL:           strings.Join(urls, ","),
		Stream:        v.Stream,
		SubjectPrefix: v.SubjectPrefix,
		Bucket:        v.KVBucket,
		Domain:        v.Domain,
		Replicas:      v.Replicas,
		TLS:           v.TLS.Config(r, &v.URL, servers.TLS),
		TLSFirst:      v.TLSFirst,
		MaxBytes:      int64(v.MaxBytes),
		InboxPrefix:   v.InboxPrefix,
		Credentials:   func() (nats.Credentials, error) { return v.readCredentials(login) },
	}
}

func natsURL(server settings.Address) string {
	if server.Scheme == "ws" || server.Scheme == "wss" {
		return server.Scheme + "://" + server.HostPort("") + server.Path
	}
	return "nats://" + server.HostPort("4222")
}

func (v *NATS) readCredentials(login settings.Credentials) (nats.Credentials, error) {
	username, password, token, loginErr := login.Read()
	seed, seedErr := settings.ReadTrimmed(v.NkeySeed)
	credentials := nats.Credentials{Username: username, Password: password, Token: token, NKeySeed: seed, CredsFile: v.CredsFile.Path()}
	return credentials, errors.Join(loginErr, seedErr)
}
