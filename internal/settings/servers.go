package settings

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/sinks/kafka"
	"iggybridge/sinks/nats"
)

var (
	iggySchemes = schemes{
		plain: []string{"http", "iggy+http"}, secure: []string{"https", "iggy+https"},
		cure: "the bridge uses Iggy's HTTP API, as in http://host:3000",
	}
	natsSchemes = schemes{
		plain: []string{"nats", "ws"}, secure: []string{"tls", "wss"},
		cure: "write nats://host:4222, or tls://host:4222",
	}
	kafkaSchemes = schemes{
		plain: []string{"kafka", "plaintext", "sasl_plaintext"}, secure: []string{"ssl", "tls", "sasl_ssl"},
		cure: "write host:9092",
	}

	natsName    = regexp.MustCompile(`^[^\s\pC.*>/\\"']+$`)
	natsSubject = regexp.MustCompile(`^[^\s\pC.*>"']+(\.[^\s\pC.*>"']+)*$`)
	natsBucket  = regexp.MustCompile(`^[\w-]+$`)
	kafkaTopic  = regexp.MustCompile(`^[\w-][\w.-]{0,237}$`) // which leaves room for ".checkpoint"
)

func (p *parser) iggy(v iggyVariables) iggy.Config {
	if len(v.URL.list()) == 0 {
		p.fail(v.URL, "it is missing: give the HTTP address of each Iggy node, as in http://localhost:3000")
	}
	nodes := p.servers(v.URL, iggySchemes)
	login := p.credentials(v.Login, p.secret(v.Token, v.TokenFile), nodes)
	p.oneLogin(login.password, login.token)
	if !login.isSet() {
		p.fail(v.Username, "credentials are missing: set it and %s, or else %s", v.Password.name, v.Token.name)
	}
	cfg := iggy.Config{
		Timeout:     p.duration(v.Timeout, time.Millisecond),
		MaxResponse: p.size(v.MaxResponse),
		TLS:         p.tls(v.TLS, nodes),
		Credentials: func() (c iggy.Credentials, err error) {
			c.Username, c.Password, c.Token, err = login.read()
			return c, err
		},
	}
	for _, node := range nodes.addresses {
		scheme, port := "http://", "3000"
		if cfg.TLS != nil {
			scheme = "https://"
		}
		if strings.HasPrefix(node.scheme, "http") {
			port = "" // a plain URL means the scheme's own port
		}
		cfg.Nodes = append(cfg.Nodes, scheme+node.hostPort(port)+node.path)
	}
	return cfg
}

func (p *parser) nats(v natsVariables) nats.Config {
	servers := p.servers(v.URL, natsSchemes)
	servers.plain = slices.ContainsFunc(servers.addresses, func(a address) bool { return a.scheme == "ws" }) // nats:// can turn to TLS
	login := p.credentials(v.Login, p.secret(v.Token, v.TokenFile), servers)
	seed, creds := p.secret(v.NkeySeed, v.NkeySeedFile), p.secretFile(v.CredsFile)
	p.oneLogin(login.password, login.token, seed, creds)

	var urls []string
	for _, server := range servers.addresses {
		switch server.scheme {
		case "ws", "wss":
			urls = append(urls, server.scheme+"://"+server.hostPort("")+server.path)
		default:
			urls = append(urls, "nats://"+server.hostPort("4222"))
		}
	}
	if bare := strings.TrimSuffix(strings.TrimSuffix(v.SubjectPrefix.text(), ".>"), "."); bare != "" {
		v.SubjectPrefix.given = bare
	}
	const nameCure = "no spaces, dots, quotes, wildcards or slashes"
	return nats.Config{
		URL:           strings.Join(urls, ","),
		Stream:        p.name(v.Stream, natsName, nameCure),
		SubjectPrefix: p.name(v.SubjectPrefix, natsSubject, "words joined by dots, with no spaces or wildcards"),
		Bucket:        p.name(v.KVBucket, natsBucket, "letters, digits, _ and -"),
		Domain:        p.name(v.Domain, natsName, nameCure),
		Replicas:      p.count(v.Replicas, 5),
		TLS:           p.tls(v.TLS, servers),
		Credentials: func() (c nats.Credentials, err error) {
			c.Username, c.Password, c.Token, err = login.read()
			seedText, seedErr := seed.read()
			c.NKeySeed, c.CredsFile = strings.TrimSpace(seedText), creds.path
			return c, errors.Join(err, seedErr)
		},
	}
}

// kafka returns the configs of the two sinks, which differ in their topic.
func (p *parser) kafka(v kafkaVariables) (events, state kafka.Config) {
	brokers := p.servers(v.Brokers, kafkaSchemes)
	brokers.plain = slices.ContainsFunc(brokers.addresses, func(a address) bool { return strings.HasSuffix(a.scheme, "plaintext") })
	login := p.credentials(v.SASL.Login, secret{}, brokers)
	const topicCure = "at most 238 letters, digits, dots, _ and -, and no dot first"
	events = kafka.Config{
		Topic:       p.name(v.Topic, kafkaTopic, topicCure),
		Replication: p.count(v.Replication, math.MaxInt16),
		Compression: p.choice(v.Compression, "none", "gzip", "snappy", "lz4", "zstd"),
		SASL:        p.choice(v.SASL.Mechanism, "plain", "scram-sha-256", "scram-sha-512"),
		TLS:         p.tls(v.TLS, brokers),
	}
	wantsLogin := login.isSet()
	for _, broker := range brokers.addresses {
		events.Brokers = append(events.Brokers, broker.hostPort("9092"))
		wantsLogin = wantsLogin || strings.HasPrefix(broker.scheme, "sasl")
	}
	switch {
	case login.token.isSet():
		p.fail(v.Brokers, "its credentials have no password: set %s and %s", v.SASL.Username.name, v.SASL.Password.name)
	case events.SASL == "" && wantsLogin:
		p.fail(v.SASL.Mechanism, "it is missing, although other settings call for a login: use plain, scram-sha-256 or scram-sha-512")
	case events.SASL != "" && !login.isSet():
		p.fail(v.SASL.Username, "credentials are missing, although %s is set: set it and %s", v.SASL.Mechanism.name, v.SASL.Password.name)
	case events.SASL != "":
		events.Credentials = func() (username, password string, err error) {
			username, password, _, err = login.read()
			return username, password, err
		}
	}
	state = events
	state.Topic = p.name(v.StateTopic, kafkaTopic, topicCure)
	return events, state
}
