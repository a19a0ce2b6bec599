package webhook_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/internal/test/testbed"
	"iggybridge/sinks/webhook"
)

func TestAFailureSaysHowManyWereAcknowledged(t *testing.T) {
	t.Parallel()
	rec := receive(t, func(n int, w http.ResponseWriter, _ *http.Request) {
		if n == 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	sink := open(t, rec.URL, webhook.Config{})
	for rest := messages(1, 6); ; {
		err := sink.Publish(t.Context(), rest)
		busy(t, err)
		failure, _ := errors.AsType[*connector.BusyError](err)
		rest = rest[failure.Delivered:]
		if failure.Err == nil {
			continue // its turn was over
		}
		busy(t, err, "event 4 (iggy.entity.streams.deleted", "HTTP 503", rec.Listener.Addr().String())
		if rest[0].ID != "4" || rec.ids() != "1 2 3 4" {
			t.Errorf("it would go on at %s, after %s", rest[0].ID, rec.ids())
		}
		return
	}
}

func TestTheBackoffGrowsToAMinuteAndBeginsAgain(t *testing.T) {
	t.Parallel()
	rec := receive(t, func(n int, w http.ResponseWriter, _ *http.Request) {
		if n != 20 {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	sink := open(t, rec.URL, webhook.Config{})
	for n := range 20 {
		if wait := busy(t, sink.Publish(t.Context(), messages(1, 1))); wait <= 0 || wait > time.Minute || n > 10 && wait < 30*time.Second {
			t.Fatalf("failure %d asks for %s", n+1, wait)
		}
	}
	if wait := busy(t, deliver(t, sink, messages(1, 2)), "event 2"); wait > time.Second {
		t.Errorf("the first failure after a success asks for %s", wait)
	}
}

func TestRetryAfterIsObeyed(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]time.Duration{
		"120": 2 * time.Minute, "Mon, 01 Jan 2001 00:00:07 GMT": 7 * time.Second, "99999999": time.Hour,
		"0": 0, "-5": 0, "soon": 0, "Sat, 01 Jan 2000 00:00:00 GMT": 0,
	} {
		rec := receive(t, func(_ int, w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", "Mon, 01 Jan 2001 00:00:00 GMT")
			w.Header().Set("Retry-After", value)
			w.WriteHeader(http.StatusTooManyRequests)
		})
		got := busy(t, open(t, rec.URL, webhook.Config{}).Publish(t.Context(), messages(1, 1)))
		if backsOff := got > 0 && got < time.Second; want == 0 && !backsOff || want > 0 && got != want {
			t.Errorf("Retry-After %q gave %s: want %s, where 0 is the backoff", value, got, want)
		}
	}
}

func TestGoneStopsTheSink(t *testing.T) {
	t.Parallel()
	rec := receive(t, func(_ int, w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusGone)
		_, _ = io.WriteString(w, "channel_is_archived")
	})
	err := deliver(t, open(t, rec.URL, webhook.Config{Format: webhook.Slack}), messages(1, 1))
	if !connector.Stops(err) || !strings.Contains(err.Error(), "410 Gone (channel_is_archived)") || rec.ids() != "1" {
		t.Errorf("got %v after the events %s", err, rec.ids())
	}
}

func TestEveryFailureIsNamedWithoutTheURL(t *testing.T) {
	t.Parallel()
	elsewhere := receive(t, nil)
	for says, answer := range map[string]http.HandlerFunc{
		"redirects are not followed": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere.URL+r.URL.Path, http.StatusTemporaryRedirect)
		},
		"HTTP 404":        func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.Path, http.StatusNotFound) },
		prefix + "SECRET": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
		"EOF":             func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"is not HTTP": func(w http.ResponseWriter, r *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = io.WriteString(conn, "POST "+r.URL.Path+" HTTP/1.1\r\n\r\n")
		},
	} {
		rec := receive(t, func(_ int, w http.ResponseWriter, r *http.Request) { answer(w, r) })
		busy(t, open(t, rec.URL, webhook.Config{}).Publish(t.Context(), messages(1, 1)), says)
	}
	if elsewhere.ids() != "" {
		t.Error("a redirect was followed")
	}
	silent := receive(t, func(_ int, _ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	busy(t, open(t, silent.URL, webhook.Config{Timeout: time.Millisecond}).Publish(t.Context(), messages(1, 1)), prefix+"TIMEOUT")
	busy(t, open(t, "http://me:s3cret@"+testbed.FreeAddr(t), webhook.Config{}).Publish(t.Context(), messages(1, 1)), "refused")
	busy(t, open(t, "https://"+elsewhere.Listener.Addr().String(), webhook.Config{}).Publish(t.Context(), messages(1, 1)), "does not speak TLS")
}

func TestAStopEndsARequest(t *testing.T) {
	t.Parallel()
	ctx, stop := context.WithCancel(t.Context())
	rec := receive(t, func(_ int, _ http.ResponseWriter, r *http.Request) { stop(); <-r.Context().Done() })
	if err := open(t, rec.URL, webhook.Config{Timeout: time.Hour}).Publish(ctx, messages(1, 1)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v: want the context's error", err)
	}
}

func TestASlowReceiverDoesNotKeepTheLeaseWaiting(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	t.Parallel()
	// Each acknowledgement has a body that never ends, and so takes a second.
	rec := receive(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	sink := open(t, rec.URL, webhook.Config{Timeout: time.Hour})
	pause, is := errors.AsType[*connector.BusyError](sink.Publish(t.Context(), messages(1, 50)))
	if !is || *pause != (connector.BusyError{Delivered: len(rec.got())}) || pause.Delivered > 2 {
		t.Errorf("it sent %s, and gave %+v", rec.ids(), pause)
	}
}

func TestAFailureEndsItsConnectionAndReadsTheSecretsAgain(t *testing.T) {
	t.Parallel()
	clients := make(chan string, 3)
	rec := receive(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		clients <- r.RemoteAddr
		if _, password, _ := r.BasicAuth(); password != "n/ew" {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	password := "old"
	sink := open(t, "", webhook.Config{Endpoint: func() (webhook.Endpoint, error) {
		return webhook.Endpoint{URL: "http://me:" + password + "@" + rec.Listener.Addr().String()}, nil
	}})
	busy(t, sink.Publish(t.Context(), messages(1, 2)), "HTTP 403")
	password = "s3cret/half-written"
	busy(t, sink.Publish(t.Context(), messages(1, 2)), prefix+"TO")
	password = "n%2Few"
	failed := <-clients
	// Package http gives up a sound connection too, if its writer is not scheduled for 50 ms.
	testbed.Eventually(t, "two requests in a row to share a connection", func() bool {
		ok(t, deliver(t, sink, messages(1, 2)))
		first, second := <-clients, <-clients
		if first == failed {
			t.Fatal("the connection of the failure was used again")
		}
		return first == second
	})
}

func TestCheckTriesTLSAndSendsNothing(t *testing.T) {
	t.Parallel()
	pki := testbed.NewPKI(t)
	var requests atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	server.TLS, server.Config.ErrorLog = pki.ServerTLS(), log.New(io.Discard, "", 0)
	server.TLS.ClientAuth = tls.RequireAndVerifyClientCert
	server.StartTLS()
	defer server.Close()
	check := func(url string, config *tls.Config) (err error) {
		open(t, url, webhook.Config{TLS: config}).Check(t.Context(), false, func(what string, problem error) {
			if err = problem; strings.Contains(what, "s3cret") {
				t.Error(what)
			}
		})
		return err
	}
	says := func(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }

	if _, refused := errors.AsType[*net.OpError](check("http://"+testbed.FreeAddr(t), nil)); !refused {
		t.Error("a closed port passed")
	}
	if err := check(server.URL, nil); !says(err, prefix+"TLS_CA_FILE") {
		t.Errorf("got %v from an unknown authority", err)
	}
	anonymous := &tls.Config{RootCAs: pki.ClientTLS().RootCAs}
	testbed.Eventually(t, "the lack of a certificate to show", func() bool { return says(check(server.URL, anonymous), prefix+"TLS_CERT_FILE") })
	ok(t, check(server.URL, pki.ClientTLS()))
	ok(t, open(t, server.URL, webhook.Config{TLS: pki.ClientTLS()}).Publish(t.Context(), messages(1, 1)))
	if requests.Load() != 1 {
		t.Errorf("got %d requests: want only the event's", requests.Load())
	}
}

func TestEveryBadSettingIsNamedAndNoneIsQuoted(t *testing.T) {
	t.Parallel()
	for _, url := range []string{"", "s3cret", "ftp://host/s3cret", "https:///s3cret", "https://me:s3cret/x@host", "https://host/s3cret # ours"} {
		_, err := webhook.New(webhook.Config{SettingPrefix: prefix, Format: "s3cret", Timeout: -1, Endpoint: fixed(webhook.Endpoint{
			URL: url, Secrets: []string{"whsec_a2V5", "s3cret00"}, Authorization: "s3cret\n",
		})})
		for _, name := range []string{"TO", "FORMAT", "TIMEOUT", "SECRET: secret 2", "AUTHORIZATION"} {
			if err == nil || !strings.Contains(err.Error(), prefix+name) || strings.Contains(err.Error(), "s3cret") {
				t.Errorf("%q: want %s named, and no value, in: %v", url, name, err)
			}
		}
	}
}

func TestARefusedBatchIsRepeatedAsItWas(t *testing.T) {
	t.Parallel()
	rec := receive(t, func(n int, w http.ResponseWriter, _ *http.Request) {
		if n < 2 {
			w.WriteHeader(http.StatusGatewayTimeout)
		}
	})
	sink, ctx := open(t, rec.URL, webhook.Config{Format: webhook.Batch}), t.Context()
	busy(t, sink.Publish(ctx, messages(1, 3)), "batch of 3")
	busy(t, sink.Publish(ctx, messages(1, 5)), "batch of 3")
	ok(t, sink.Publish(ctx, messages(1, 1)))
	ok(t, sink.Publish(ctx, messages(2, 5)))
	ids, got := strings.Fields(rec.ids()), rec.got()
	if len(got) != 4 || ids[0] != ids[1] || ids[0] != ids[2] || len(got[2].events(t)) != 3 || len(got[3].events(t)) != 2 {
		t.Errorf("got the requests %q", ids)
	}
}
