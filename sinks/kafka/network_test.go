package kafka_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"iggybridge/connector"
	"iggybridge/internal/test/testbed"
	"iggybridge/sinks/kafka"
)

// listen serves each connection until the test ends.
func listen(t *testing.T, serve func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func staySilent(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

func TestOnlySilenceIsGivenUpOn(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	// The slow ones need more than six seconds for one request or answer.
	const rate = 125_000
	large := strings.Repeat("L", 800_000)
	slowSite := func(t *testing.T) (*site, *testbed.Proxy) {
		s := newSite(t, testbed.Kafka(t))
		g := s.gateway()
		network := testbed.NewProxy(t, g.addr)
		g.advertise(network.Addr())
		return s, network
	}
	together(t, map[string]func(*testing.T){
		"a slow write": func(t *testing.T) {
			s, network := slowSite(t)
			b := s.start()
			network.SetRate(rate)
			b.send(large)
			network.SetRate(0)
			s.holds(large)
		},
		"a slow read": func(t *testing.T) {
			s, network := slowSite(t)
			s.start().send(large)
			network.SetRate(rate)
			s.holds(large)
		},
		"a silent broker": func(t *testing.T) {
			s := newSite(t, testbed.Kafka(t))
			s.cfg.Brokers = []string{listen(t, staySilent)}
			wantOutage(t, s.bridge(s.events()).tryToActivate(), s.cfg.Brokers[0], "no answer")
		},
	}, func(t *testing.T, test func(*testing.T)) { test(t) })
}

func TestEveryCallGetsPastDeadAndSilentAddresses(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Kafka(t))
	s.start().send("1")
	s.cfg.Brokers = append([]string{listen(t, staySilent), listen(t, func(net.Conn) {})}, s.cfg.Brokers...)
	together(t, map[string]func(*kafka.Events) error{
		"Check": func(e *kafka.Events) error { return check(t, e, true) },
		"Scan": func(e *kafka.Events) error {
			return e.Scan(t.Context(), false, func(connector.Message) error { return nil })
		},
		"Look":           func(e *kafka.Events) error { _, err := e.Look(t.Context()); return err },
		"Offsets":        func(e *kafka.Events) error { _, _, err := e.Offsets(t.Context()); return err },
		"Retention":      func(e *kafka.Events) error { _, err := e.Retention(t.Context()); return err },
		"ReadCheckpoint": func(e *kafka.Events) error { _, err := e.ReadCheckpoint(t.Context()); return err },
	}, func(t *testing.T, call func(*kafka.Events) error) { must(t, call(s.events())) })
}

func TestUnreachableAdvertisedAddressIsTracedToItsBroker(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Kafka(t))
	g, unreachable := s.gateway(), testbed.FreeAddr(t)
	expect := func() {
		g.advertise(unreachable)
		for _, err := range []error{check(t, s.events(), false), s.bridge(s.events()).tryToActivate()} {
			wantOutage(t, err, unreachable, g.addr+" advertised it", "advertised.listeners")
		}
	}
	expect() // while the topic is missing
	g.advertise(g.addr)
	s.start()
	expect()
}

func TestWhoeverStandsInTheWayIsBlamed(t *testing.T) {
	t.Parallel()
	pki := testbed.NewPKI(t)
	web := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(web.Close)
	look := func(addr string, config *tls.Config) error {
		_, err := (&site{t: t, cfg: kafka.Config{Brokers: []string{addr}, TLS: config}}).events().Look(t.Context())
		return err
	}
	serveTLS := func(config *tls.Config) string {
		return listen(t, func(conn net.Conn) { _ = tls.Server(conn, config).Handshake() })
	}

	wantOutage(t, look(web.Listener.Addr().String(), pki.ClientTLS()), "HTTP server or proxy")
	wantOutage(t, look(listen(t, func(conn net.Conn) {
		_, _ = io.WriteString(conn, "HTTP/1.1 400 Bad Request\r\n\r\n")
		staySilent(conn)
	}), nil), "HTTP server or proxy")
	wantOutage(t, look(listen(t, func(net.Conn) {}), nil), "down behind a proxy")

	failing := &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return nil, errors.New("no backend") }}
	wantOutage(t, look(serveTLS(failing), pki.ClientTLS()), "broke off the TLS handshake")

	otherName, later := pki.ClientTLS(), pki.ClientTLS()
	otherName.ServerName = "other.example"
	later.Time = func() time.Time { return time.Now().AddDate(100, 0, 0) }
	wantRefusal(t, look(serveTLS(pki.ServerTLS()), otherName), "BRIDGE_KAFKA_TLS_SERVER_NAME")
	wantRefusal(t, look(serveTLS(pki.ServerTLS()), later), "renew the broker's certificate")
}

func TestCuresNameTheVariablesOfANamedSink(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Kafka(t))
	s.cfg.BrokerPrefix = "BRIDGE_SINK_BACKUP_"
	s.cfg.Replication = 3
	wantRefusal(t, check(t, s.events(), false), "BRIDGE_SINK_BACKUP_REPLICATION")

	s.cfg.Brokers = []string{listen(t, func(net.Conn) {})}
	wantOutage(t, check(t, s.events(), false), "BRIDGE_SINK_BACKUP_TLS_ENABLED")

	s.cfg.Brokers = nil
	_, err := kafka.NewEvents(s.cfg)
	wantOutage(t, err, "BRIDGE_SINK_BACKUP_BROKERS")
}

func TestLoginThatIsCutOffIsNoWrongPassword(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.EnableSASL(), kfake.Superuser("PLAIN", user, password))
	must(t, err)
	t.Cleanup(cluster.Close)
	// interrupt gives the first login to atLogin, and later requests to afterwards.
	interrupt := func(atLogin func(*kmsg.SASLAuthenticateResponse) (kmsg.Response, verdict), afterwards verdict) error {
		s := &site{t: t, cfg: kafka.Config{Brokers: cluster.ListenAddrs(), SASL: "plain", Credentials: login(password)}}
		s.logbook()
		var interrupted atomic.Bool
		s.gateway().intercept(func(request kmsg.Request) (kmsg.Response, verdict) {
			if interrupted.Load() {
				return nil, afterwards
			} else if response, ok := request.ResponseKind().(*kmsg.SASLAuthenticateResponse); ok {
				interrupted.Store(true)
				return atLogin(response)
			}
			return nil, pass
		})
		_, err := s.events().Look(t.Context())
		return err
	}
	cut := func(*kmsg.SASLAuthenticateResponse) (kmsg.Response, verdict) { return nil, hangUp }
	fail := func(code *kerr.Error, message string) func(*kmsg.SASLAuthenticateResponse) (kmsg.Response, verdict) {
		return func(r *kmsg.SASLAuthenticateResponse) (kmsg.Response, verdict) {
			r.ErrorCode, r.ErrorMessage = code.Code, &message
			return r, answer
		}
	}
	must(t, interrupt(cut, pass))
	wantOutage(t, interrupt(cut, hangUp), "restarting")
	wantOutage(t, interrupt(fail(kerr.UnknownServerError, ""), pass), "could not judge")
	wantOutage(t, interrupt(fail(kerr.SaslAuthenticationFailed, "[id]: Too many connects"), pass), "too many logins")
}
