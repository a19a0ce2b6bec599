package nats_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"iggybridge/connector"
	"iggybridge/internal/test/testbed"
)

// Each of these takes over 7 s: longer than a silence may last, even from the ping that the server sends after 2 s.
func TestWhatIsStillMovingIsNotGivenUpOn(t *testing.T) {
	slow(t)
	t.Parallel()
	var running []func()
	for _, sizes := range [][]int{slices.Repeat([]int{500}, 900), {750_000}} {
		for _, reads := range []bool{false, true} {
			srv := testbed.NATS(t)
			w := newWriter(t, events, broker, config(t, srv))
			w.begin()
			if reads {
				ok(t, w.commit(sizes...))
			}
			srv.Proxy(0).SetRate(100_000)
			done := make(chan error, 1)
			go func() {
				if reads {
					_, err := scan(t.Context(), w.sink)
					done <- err
				} else {
					done <- w.commit(sizes...)
				}
			}()
			running = append(running, func() {
				ok(t, <-done)
				srv.Proxy(0).SetRate(0)
				w.holds(len(sizes))
			})
		}
	}
	for _, await := range running {
		await()
	}
}

func TestAConnectionThatFallsSilentIsGivenUpOn(t *testing.T) {
	slow(t)
	t.Parallel()
	srv, _, w := beginFeed(t)
	srv.Proxy(0).SetDelay(6 * time.Second)
	if err := w.commit(1); err == nil || !strings.Contains(err.Error(), "no answer from NATS at "+srv.Proxy(0).Addr()) {
		t.Errorf("got %v", err)
	}
}

// listen returns an address at which each connection is sent the greeting, and then ignored.
func listen(t *testing.T, greeting string) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.WriteString(conn, greeting)
				_, _ = io.Copy(io.Discard, conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func TestEveryUseGetsPastServersThatAreDeadSilentOrWithoutJetStream(t *testing.T) {
	slow(t)
	t.Parallel()
	cfg := config(t, testbed.NATS(t))
	plain := testbed.NATS(t, func(o *server.Options) { o.JetStream = false })
	cfg.URL = strings.Join([]string{listen(t, ""), "ws://" + listen(t, ""), testbed.FreeAddr(t), plain.URL(), cfg.URL}, ",")
	delivers(t, events, broker, cfg)
}

func TestAFailureToConnectBlamesTheRightParty(t *testing.T) {
	t.Parallel()
	web := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(web.Close)
	srv := testbed.NATS(t)
	srv.Proxy(0).SetDown(true)
	for address, says := range map[string]string{
		testbed.FreeAddr(t):              "connection refused",
		srv.URL():                        "a proxy before it cannot reach it",
		listen(t, "SSH-2.0-OpenSSH\r\n"): "does not speak the protocol",
		"ws://" + web.Listener.Addr().String() + "/nats": "a web server or proxy answered",
	} {
		cfg := config(t, srv)
		cfg.URL = address
		if _, err := events.open(t, cfg).Look(t.Context()); err == nil || errors.Is(err, connector.ErrRefused) || !strings.Contains(err.Error(), says) {
			t.Errorf("%s gave %v: want an error to retry that says %q", address, err, says)
		}
	}
}

func TestAWebSocketIsReachedUnderAPath(t *testing.T) {
	t.Parallel()
	behind := must(url.Parse("http://" + testbed.FreeAddr(t)))
	srv := testbed.NATS(t, func(o *server.Options) {
		o.Websocket = server.WebsocketOpts{Host: behind.Hostname(), Port: must(net.LookupPort("tcp", behind.Port())), NoTLS: true}
	})
	routes := http.NewServeMux()
	routes.Handle("/nats/", httputil.NewSingleHostReverseProxy(behind))
	gateway := httptest.NewServer(routes)
	t.Cleanup(gateway.Close)
	cfg := config(t, srv)
	cfg.URL = "ws://" + gateway.Listener.Addr().String() + "/nats/"
	delivers(t, events, broker, cfg)
}
