package kafka_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"

	"iggybridge/connector"
	"iggybridge/internal/test/testbed"
	"iggybridge/sinks/kafka"
)

const (
	user, password = "bridge", "right-secret"
	// sessionLifetime is how long the guarded brokers honour a login. A request has its last quarter to arrive.
	sessionLifetime = 6 * time.Second
)

func login(password string) func() (string, string, error) {
	return func() (string, string, error) { return user, password, nil }
}

// Guarded are the addresses of listeners that demand something.
type guarded struct {
	pki                   *testbed.PKI
	tls, mutualTLS, login string
}

func TestGuardedKfake(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	start := func(options ...kfake.Opt) string {
		cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1))...)
		must(t, err)
		t.Cleanup(cluster.Close)
		return cluster.ListenAddrs()[0]
	}
	pki := testbed.NewPKI(t)
	mutual := pki.ServerTLS()
	mutual.ClientAuth = tls.RequireAndVerifyClientCert
	testConnections(t, guarded{
		pki:       pki,
		tls:       start(kfake.TLS(pki.ServerTLS())),
		mutualTLS: start(kfake.TLS(mutual)),
		login: start(kfake.TLS(pki.ServerTLS()), kfake.EnableSASL(),
			kfake.BrokerConfigs(map[string]string{"connections.max.reauth.ms": fmt.Sprint(sessionLifetime.Milliseconds())}),
			kfake.Superuser("PLAIN", user, password), kfake.Superuser("SCRAM-SHA-256", user, password), kfake.Superuser("SCRAM-SHA-512", user, password)),
	})
}

func TestGuardedApacheKafka(t *testing.T) {
	t.Parallel()
	g := guarded{pki: testbed.NewPKI(t), tls: testbed.FreeAddr(t), mutualTLS: testbed.FreeAddr(t), login: testbed.FreeAddr(t)}
	key, err := os.ReadFile(g.pki.ServerKeyFile)
	must(t, err)
	cert, err := os.ReadFile(g.pki.ServerCertFile)
	must(t, err)
	keystore := filepath.Join(t.TempDir(), "server.pem")
	must(t, os.WriteFile(keystore, slices.Concat(key, cert), 0o600))

	const modules, sasl = "org.apache.kafka.common.security.", "listener.name.login."
	k := testbed.RealKafka(t, testbed.KafkaOptions{
		Properties: map[string]string{
			"ssl.keystore.type": "PEM", "ssl.keystore.location": filepath.ToSlash(keystore),
			"ssl.truststore.type": "PEM", "ssl.truststore.location": filepath.ToSlash(g.pki.CAFile),
			"listener.name.mutual.ssl.client.auth": "required",

			sasl + "sasl.enabled.mechanisms":        "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
			sasl + "plain.sasl.jaas.config":         modules + `plain.PlainLoginModule required user_` + user + `="` + password + `" user_limited="` + password + `";`,
			sasl + "scram-sha-256.sasl.jaas.config": modules + "scram.ScramLoginModule required;",
			sasl + "scram-sha-512.sasl.jaas.config": modules + "scram.ScramLoginModule required;",
			"connections.max.reauth.ms":             fmt.Sprint(sessionLifetime.Milliseconds()),

			"authorizer.class.name":       "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			"ssl.principal.mapping.rules": "RULE:^.*$/" + user + "/",
			"super.users":                 "User:ANONYMOUS;User:" + user,
		},
		Listeners: []testbed.KafkaListener{
			{Name: "TLS", Protocol: "SSL", Addr: g.tls},
			{Name: "MUTUAL", Protocol: "SSL", Addr: g.mutualTLS},
			{Name: "LOGIN", Protocol: "SASL_SSL", Addr: g.login},
		},
	})
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := k.Admin().AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: user, Mechanism: mechanism, Iterations: 4096, Password: password}})
		must(t, errors.Join(err, altered.Error()))
	}
	k.AwaitSettings()
	newSite(t, k).start() // a broker that has just started is slow to run its first transaction

	testConnections(t, g)
	t.Run("least ACLs", func(t *testing.T) { testLeastACLs(t, k, g) })
}

func testConnections(t *testing.T, g guarded) {
	trusting := g.pki.ClientTLS()
	trusting.Certificates = nil
	stranger := testbed.NewPKI(t).ClientTLS()
	at := func(t *testing.T, addr string, cfg kafka.Config) *site {
		cfg.Brokers, cfg.Topic, cfg.Logger = []string{addr}, testbed.Name(t), slog.New(slog.DiscardHandler)
		return &site{t: t, cfg: cfg}
	}

	type attempt struct {
		addr string
		cfg  kafka.Config
		cure string
	}
	attempts := map[string]attempt{
		"TLS":                   {g.tls, kafka.Config{TLS: trusting}, ""},
		"unknown authority":     {g.tls, kafka.Config{TLS: stranger}, "TLS_CA_FILE"},
		"mutual TLS":            {g.mutualTLS, kafka.Config{TLS: g.pki.ClientTLS()}, ""},
		"no client certificate": {g.mutualTLS, kafka.Config{TLS: trusting}, "TLS_CERT_FILE"},
		"no login":              {g.login, kafka.Config{TLS: trusting}, "scram-sha-512"},
		"unusable password":     {g.login, kafka.Config{TLS: trusting, SASL: "scram-sha-256", Credentials: login("secret\x07")}, "wrong credentials"},
	}
	for _, name := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		attempts[name] = attempt{g.login, kafka.Config{TLS: trusting, SASL: name, Credentials: login(password)}, ""}
		attempts[name+" with a wrong password"] = attempt{g.login, kafka.Config{TLS: trusting, SASL: name, Credentials: login("wrong-secret")}, "wrong credentials"}
	}
	together(t, attempts, func(t *testing.T, a attempt) {
		s := at(t, a.addr, a.cfg)
		if a.cure == "" {
			s.start().send("1")
			must(t, check(t, s.events(), true))
			return
		}
		_, err := s.events().Look(t.Context())
		for _, err := range []error{err, check(t, s.events(), true)} {
			if wantRefusal(t, err, a.cure); strings.Contains(err.Error(), "secret") {
				t.Errorf("the password is in %q", err)
			}
		}
	})

	t.Run("no TLS", func(t *testing.T) {
		if _, err := at(t, g.tls, kafka.Config{}).events().Look(t.Context()); err == nil || !strings.Contains(err.Error(), "BRIDGE_KAFKA_TLS_ENABLED") {
			t.Errorf("got %v", err)
		}
	})
	t.Run("rotated password and expiring sessions", func(t *testing.T) {
		var logins atomic.Int32
		b := at(t, g.login, kafka.Config{TLS: trusting, SASL: "plain", Credentials: func() (string, string, error) {
			if logins.Add(1) == 1 {
				return user, "old-secret", nil
			}
			return user, password, nil
		}})
		bridge := b.bridge(b.events())
		wantRefusal(t, bridge.tryToActivate(), "wrong credentials")
		bridge.activate()
		began := time.Now()
		testbed.Eventually(t, "the first sessions to have ended", func() bool {
			bridge.send("1")
			return time.Since(began) > sessionLifetime*5/4
		})
	})
}

// testLeastACLs shows that the manual's list is enough, and that each entry is needed.
func testLeastACLs(t *testing.T, k *testbed.KafkaServer, g guarded) {
	type acl struct {
		operation kadm.ACLOperation
		suffix    string // of the topic, or "id" for the transactional id
		cure      string
	}
	forFile := []acl{{kadm.OpRead, "", "grant Read on topic"}, {kadm.OpWrite, "", "grant Write on topic"}}
	forBroker := append(slices.Clone(forFile),
		acl{kadm.OpRead, ".checkpoint", "grant Read on topic"},
		acl{kadm.OpWrite, ".checkpoint", "grant Write on topic"},
		acl{kadm.OpWrite, "id", "grant Write on the transactional id"})

	prepare := func(t *testing.T, acls []acl, inAdvance bool) *site {
		s := newSite(t, k)
		for _, a := range acls {
			b := kadm.NewACLs().Allow("User:limited").AllowHosts().ResourcePatternType(kadm.ACLPatternLiteral).Operations(a.operation)
			if a.suffix == "id" {
				b.TransactionalIDs("iggybridge." + s.cfg.Topic)
			} else {
				b.Topics(s.cfg.Topic + a.suffix)
			}
			created, err := k.Admin().CreateACLs(t.Context(), b)
			must(t, err)
			must(t, created[0].Err)
		}
		if k.AwaitSettings(); inAdvance {
			k.CreateTopic(s.cfg.Topic, map[string]string{"max.message.bytes": "2000"})
			k.CreateTopic(s.cfg.Topic+".checkpoint", map[string]string{"cleanup.policy": "compact"})
		}
		s.cfg.Brokers, s.cfg.TLS, s.cfg.SASL = []string{g.login}, g.pki.ClientTLS(), "plain"
		s.cfg.Credentials = func() (string, string, error) { return "limited", password, nil }
		return s
	}
	// work is a first run and a restart.
	work := func(s *site) error {
		for range 2 {
			b := s.bridge(s.events())
			if err := b.tryToActivate(); err != nil {
				return err
			}
			if err := b.commit(events("1")...); err != nil {
				return err
			}
		}
		return nil
	}

	for mode, acls := range map[string][]acl{"broker": forBroker, "file": forFile} {
		inMode := func(s *site) *site {
			if mode == "file" {
				return s.withFile()
			}
			return s
		}
		t.Run(mode+" works", func(t *testing.T) {
			s := inMode(prepare(t, acls, true))
			must(t, errors.Join(check(t, s.events(), s.file == nil), work(s)))

			// The limit is hidden, so the broker is the judge of sizes.
			b, small, large := s.start(), numbered(50, 100), strings.Repeat("L", 2000)
			b.send(small...)
			if got, _ := errors.AsType[*connector.TooLargeError](b.commit(events(large)...)); got == nil || got.Index != 0 {
				t.Fatalf("got %+v", got)
			}
			k.SetTopicConfig(s.cfg.Topic, "max.message.bytes", "3000")
			b.send(large)
			s.holds(slices.Concat([]string{"1", "1"}, small, []string{large})...)
		})
		for i, missing := range acls {
			t.Run(fmt.Sprint(mode, " needs ", missing.operation, missing.suffix), func(t *testing.T) {
				s := inMode(prepare(t, slices.Delete(slices.Clone(acls), i, i+1), true))
				wantRefusal(t, check(t, s.events(), s.file == nil), missing.cure)
				wantRefusal(t, s.bridge(s.events()).tryToActivate(), missing.cure)
			})
		}
	}
	t.Run("a missing topic needs Read and Write too", func(t *testing.T) {
		s := prepare(t, []acl{{operation: kadm.OpCreate}, {operation: kadm.OpRead}}, false).withFile()
		wantRefusal(t, check(t, s.events(), false), "grant Write on topic")
		s = prepare(t, append(slices.Clone(forFile), acl{operation: kadm.OpCreate}), false)
		if lines := untold(t, s.events(), false); lines != "" {
			t.Errorf("Kafka discloses these rights, but: %s", lines)
		}
	})
	t.Run("reading the feed needs only Read", func(t *testing.T) {
		s := prepare(t, forFile[:1], true)
		s.produce(s.cfg.Topic, "k", "1")
		_, end, err := s.events().Offsets(t.Context())
		must(t, errors.Join(err, s.events().CheckRead(t.Context()), prepare(t, forFile[:1], false).events().CheckRead(t.Context())))
		for _, exists := range []bool{true, false} {
			wantRefusal(t, prepare(t, forFile[1:], exists).events().CheckRead(t.Context()), "grant Read on topic")
		}
		retention, err := s.events().Retention(t.Context())
		if _, bodies := readFeed(t, s.events(), 0, end); len(bodies) != 1 || retention != 0 || err != nil {
			t.Errorf("read %q, and the retention %v with %v", bodies, retention, err)
		}
	})
	t.Run("a checkpoint alone needs no right to the topic", func(t *testing.T) {
		store, err := kafka.NewCheckpoints(prepare(t, forBroker[2:], true).cfg)
		must(t, err)
		defer store.Close()
		must(t, errors.Join(check(t, store, true), (&bridge{Destination: store, t: t}).tryToActivate(), store.RemoveCheckpoint(t.Context())))
	})
	t.Run("creating needs Create", func(t *testing.T) {
		s := prepare(t, forBroker, false)
		wantRefusal(t, check(t, s.events(), true), "grant Create")
		wantRefusal(t, work(s), "grant Create")
		must(t, work(prepare(t, append(forBroker, acl{operation: kadm.OpCreate}, acl{operation: kadm.OpCreate, suffix: ".checkpoint"}), false)))
	})
}
