package settings

import (
	"errors"
	"strings"

	"iggybridge/sinks/nats"
)

// NATS holds the variables of the sinks nats and nats-kv.
type NATS struct {
	URL           []string `required:"true" desc:"A comma list of NATS servers."`
	Stream        string   `name:"stream" default:"IGGY_METADATA" cluster:"_" desc:"The stream of the nats sink."`
	SubjectPrefix string   `name:"subject" split_words:"true" default:"iggy.metadata" cluster:"." desc:"What the events' subjects begin with."`
	KVBucket      string   `name:"bucket" split_words:"true" default:"iggy_metadata" cluster:"_" desc:"The bucket of the nats-kv sink."`
	Replicas      int      `min:"1" max:"5" desc:"The replicas of a stream or bucket that the bridge creates. By default 1, or 3 in a cluster."`
	Domain        string   `name:"stream" desc:"The JetStream domain."`
	MaxBytes      Size     `split_words:"true" desc:"The size of a stream or bucket that the bridge creates, which some accounts demand. A full stream drops its oldest events."`
	InboxPrefix   string   `name:"subject" split_words:"true" desc:"What replaces _INBOX, for a user who may subscribe only under another prefix."`
	Login
	Token     Secret `desc:"A token to log in with."`
	NkeySeed  Secret `split_words:"true" desc:"The seed of a user's NKey, to log in with."`
	CredsFile File   `split_words:"true" desc:"A credentials file with a user's JWT and seed, to log in with."`
	TLS       TLS
	TLSFirst  bool `split_words:"true" desc:"Set it to true to begin with TLS, for a server with handshake_first."`

	// Config is what they come to, without a retention or a logger.
	Config nats.Config `ignored:"true"`
}

var natsSchemes = map[string]tlsUse{"nats": allowed, "tls": calledFor, "ws": ruledOut, "wss": calledFor}

func (v *NATS) resolve(r *Reader) {
	servers := r.servers(&v.URL, natsSchemes, "write nats://host:4222, or tls://host:4222")
	if v.TLSFirst {
		servers.tls |= calledFor
	}
	login := r.credentials(&v.Login, v.Token, servers)
	r.oneLogin(login.password, login.token, v.NkeySeed, Secret{file: v.CredsFile})

	var urls []string
	for _, server := range servers.addresses {
		switch server.scheme {
		case "ws", "wss":
			urls = append(urls, server.scheme+"://"+server.hostPort("")+server.path)
		default:
			urls = append(urls, "nats://"+server.hostPort("4222"))
		}
	}
	v.Config = nats.Config{
		URL:           strings.Join(urls, ","),
		Stream:        v.Stream,
		SubjectPrefix: v.SubjectPrefix,
		Bucket:        v.KVBucket,
		Domain:        v.Domain,
		Replicas:      v.Replicas,
		TLS:           v.TLS.config(r, &v.URL, servers.tls),
		TLSFirst:      v.TLSFirst,
		MaxBytes:      int64(v.MaxBytes),
		InboxPrefix:   v.InboxPrefix,
		Credentials: func() (c nats.Credentials, err error) {
			c.Username, c.Password, c.Token, err = login.read()
			seed, seedErr := v.NkeySeed.trimmed()
			c.NKeySeed, c.CredsFile = seed, v.CredsFile.Path
			return c, errors.Join(err, seedErr)
		},
	}
}
