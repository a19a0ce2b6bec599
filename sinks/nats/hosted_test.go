package nats_test

import (
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/internal/base/tlsreload"
	"iggybridge/internal/test/testbed"
	"iggybridge/sinks/nats"
)

func TestAServerThatBeginsWithTLS(t *testing.T) {
	slow(t)
	t.Parallel()
	pki := testbed.NewPKI(t)
	secured := func(first bool) nats.Config {
		cfg := config(t, testbed.NATS(t, func(o *server.Options) { o.TLSConfig, o.TLSTimeout, o.TLSHandshakeFirst = pki.ServerTLS(), 10, first }))
		cfg.TLS = pki.ClientTLS()
		return cfg
	}
	cfg := secured(true)
	if err := check(t, events.open(t, cfg), broker); err == nil || !strings.Contains(err.Error(), "set BRIDGE_NATS_TLS_FIRST") {
		t.Errorf("got %v: want the setting named", err)
	}
	cfg.TLSFirst = true
	delivers(t, events, broker, cfg)

	cfg.URL = secured(false).URL
	newWriter(t, events, broker, cfg).refuses(broker, "unset BRIDGE_NATS_TLS_FIRST")
}

func TestARenewedAuthorityNeedsNoRestart(t *testing.T) {
	t.Parallel()
	pki, onDisk := testbed.NewPKI(t), x509.NewCertPool()
	cfg := config(t, testbed.NATS(t, func(o *server.Options) {
		o.TLSConfig, o.TLSTimeout = pki.ServerTLS(), 10
		o.TLSConfig.ClientAuth = tls.NoClientCert
	}))
	cfg.TLS = &tls.Config{RootCAs: onDisk}
	tlsreload.Authorities(cfg.TLS, func() (*x509.CertPool, error) { return onDisk, nil })
	w := newWriter(t, events, broker, cfg)
	w.refuses(broker, "BRIDGE_NATS_TLS_CA_FILE")
	onDisk = pki.ClientTLS().RootCAs
	w.begin()
}

func TestAUserWithAnInboxOfItsOwn(t *testing.T) {
	t.Parallel()
	cfg := with(config(t, testbed.NATS(t, func(o *server.Options) {
		own := &server.SubjectPermission{Allow: []string{"_INBOX_bridge.>"}}
		o.Users = []*server.User{{Username: "u", Password: "p", Permissions: &server.Permissions{Subscribe: own}}}
	})), nats.Credentials{Username: "u", Password: "p"})
	newWriter(t, events, broker, cfg).refuses(broker, "BRIDGE_NATS_INBOX_PREFIX")
	cfg.InboxPrefix = "_INBOX_bridge"
	for _, k := range kinds {
		delivers(t, k, broker, cfg)
	}
}

func TestAnAccountThatDemandsASize(t *testing.T) {
	t.Parallel()
	srv := testbed.NATS(t)
	srv.Limit(server.JetStreamAccountLimits{MaxStore: 10 << 20, MaxBytesRequired: true})
	cfg := config(t, srv)
	for _, k := range kinds {
		for size, cure := range map[int64]string{0: "give its size in BRIDGE_NATS_MAX_BYTES", 11 << 20: "lower BRIDGE_NATS_MAX_BYTES"} {
			cfg.MaxBytes = size
			newWriter(t, k, broker, cfg).refuses(broker, cure)
		}
		cfg.MaxBytes = 4 << 20
		delivers(t, k, broker, cfg)
	}
	cfg.Stream = "CHECKPOINT" // which has room only because it takes less
	checkpoints := must(nats.NewCheckpoints(cfg))
	defer checkpoints.Close()
	(&writer{t: t, dest: checkpoints}).begin()
}

func TestCheckForeseesWhatKeepsAStreamFromBeingCreated(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB, ...testbed.NATSOption) *testbed.NATSServer{"one": testbed.NATS, "three": testbed.NATSCluster} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			srv := start(t)
			cfg := config(t, srv)
			ok(t, check(t, events.open(t, cfg), broker))
			premake(t, srv, cfg, func(c *jetstream.StreamConfig) {
				c.Name, c.Subjects = "SQUATTER", []string{cfg.SubjectPrefix + ".change.*.*"}
			})
			newWriter(t, events, broker, cfg).refuses(broker, "BRIDGE_NATS_SUBJECT_PREFIX")

			cfg = config(t, srv)
			srv.Limit(server.JetStreamAccountLimits{MaxStore: -1, MaxStreams: 1})
			newWriter(t, events, broker, cfg).refuses(broker, "max_streams")
			srv.Limit(server.JetStreamAccountLimits{MaxStore: 1 << 20})
			cfg.MaxBytes = 2 << 20
			newWriter(t, events, broker, cfg).refuses(broker, "lower BRIDGE_NATS_MAX_BYTES")
		})
	}
}

func TestAFullAccountIsNamedAndWhatItKeptIsFound(t *testing.T) {
	slow(t)
	t.Parallel()
	srv := testbed.NATS(t)
	srv.Limit(server.JetStreamAccountLimits{MaxStore: 50_000})
	w := newWriter(t, events, broker, config(t, srv))
	w.begin()
	if err := w.commit(make([]int, 500)...); err == nil || !strings.Contains(err.Error(), "max_file") {
		t.Fatalf("got %v: want the limit named", err)
	}
	srv.Limit(server.JetStreamAccountLimits{MaxStore: 1000})
	grant, err := w.tryBegin()
	if err == nil || !strings.Contains(err.Error(), "storage is full: raise its max_file") {
		t.Fatalf("got %v: want the limit named", err)
	}
	// A lone server keeps the part of the batch that fitted.
	_, kept := readFeed(t, grant.Feed, 0, 1000)
	if len(kept) == 0 || !grant.Lost {
		t.Fatalf("got %+v with %d events past the checkpoint", grant, len(kept))
	}
	srv.Limit(server.JetStreamAccountLimits{MaxStore: -1})
	if !w.begin().Lost || w.begin().Lost {
		t.Error("want the loss reported until a checkpoint is committed, and no longer")
	}
}

func TestASettingThatTheStreamOverrulesGetsAWarning(t *testing.T) {
	t.Parallel()
	srv := testbed.NATS(t)
	for _, m := range []mode{broker, file} {
		cfg := config(t, srv)
		newWriter(t, events, m, cfg).begin()
		warnings := func() string {
			var log strings.Builder
			cfg.Logger = slog.New(slog.NewTextHandler(&log, nil))
			w := newWriter(t, events, m, cfg)
			ok(t, check(t, w.sink, m))
			w.begin()
			w.begin()
			return log.String()
		}
		same := warnings()
		cfg.Retention, cfg.RetentionIsDefault = 0, true
		if got := same + warnings(); got != "" {
			t.Errorf("got the warnings %s", got)
		}
		cfg.RetentionIsDefault, cfg.SettingPrefix, cfg.Replicas, cfg.MaxBytes = false, "BRIDGE_ROUTE_A_", 3, 1<<20
		for _, says := range []string{"BRIDGE_ROUTE_A_RETENTION is forever", "is 1h0m0s", "BRIDGE_NATS_REPLICAS", "BRIDGE_NATS_MAX_BYTES"} {
			if got := warnings(); strings.Count(got, says) != 2 {
				t.Errorf("want %q from Check and from the start:\n%s", says, got)
			}
		}
	}
}

// The next two hold the manual to what the server does.

func TestAMirrorKeepsEveryCheckpointUnlessItFilters(t *testing.T) {
	t.Parallel()
	srv, cfg, w := beginFeed(t)
	mirror := func(name, filter string) jetstream.Stream {
		return must(srv.JetStream().CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Mirror: &jetstream.StreamSource{Name: cfg.Stream, FilterSubject: filter}}))
	}
	whole, filtered := mirror("WHOLE", ""), mirror("FILTERED", cfg.SubjectPrefix+".>")
	for n := range uint64(3) {
		ok(t, w.commit(1))
		testbed.Eventually(t, "the mirrors", func() bool {
			return must(whole.Info(t.Context())).State.Msgs >= 2*(n+1) && must(filtered.Info(t.Context())).State.Msgs == n+1
		})
	}
}

func TestARestartPastMaxAgeTakesTheCheckpoint(t *testing.T) {
	t.Parallel()
	srv := testbed.NATS(t)
	cfg := config(t, srv)
	cfg.Retention = time.Second
	w := newWriter(t, events, broker, cfg)
	w.begin()
	ok(t, w.commit(1))
	testbed.Eventually(t, "all but the checkpoint to expire", func() bool { return streamOf(t, srv, cfg.Stream).CachedInfo().State.Msgs == 1 })
	srv.Kill(0)
	srv.Start(0)
	if grant := newWriter(t, events, broker, cfg).begin(); grant.Checkpoint.Exists() || !grant.Lost {
		t.Errorf("got %+v: want a loss. If the server now keeps the checkpoint, correct the manual", grant)
	}
}
