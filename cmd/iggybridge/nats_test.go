package main

import (
	"net/http"
	"os"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

func TestAHardenedNATSWorksOnceCheckIsHeeded(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	_, settings := startIggy(t, iggytest.Options{})
	pki := testbed.NewPKI(t)
	nats := testbed.NATS(t, func(o *server.Options) {
		o.TLSConfig, o.TLSHandshakeFirst, o.TLSTimeout = pki.ServerTLS(), true, 30
		own := &server.SubjectPermission{Allow: []string{"_INBOX_bridge.>"}}
		o.Users = []*server.User{{Username: "u", Password: "p", Permissions: &server.Permissions{Subscribe: own}}}
	})
	nats.Limit(server.JetStreamAccountLimits{MaxStore: 1 << 30, MaxBytesRequired: true})
	settings = settings.With(tlsSettings("NATS", pki)).With(env{
		"BRIDGE_SINKS": "nats,nats-kv", "BRIDGE_NATS_URL": nats.URL(), "BRIDGE_NATS_USERNAME": "u", "BRIDGE_NATS_PASSWORD": "p",
	})
	for _, cure := range [][2]string{{"BRIDGE_NATS_TLS_FIRST", "true"}, {"BRIDGE_NATS_INBOX_PREFIX", "_INBOX_bridge"}, {"BRIDGE_NATS_MAX_BYTES", "64MiB"}} {
		mustHold(t, finish(t, 1, settings.With(env{"BRIDGE_SINKS": "nats"}), "check"), cure[0])
		settings[cure[0]] = cure[1]
	}
	finish(t, 0, settings, "check")
	startReady(t, settings)
	awaitVerified(t, settings)
	mustHold(t, finish(t, 0, settings.With(env{"BRIDGE_RETENTION": "30d"}), "check"), "BRIDGE_RETENTION is 720h0m0s, but stream IGGY_METADATA exists")
}

func TestTheAuthorityOfNATSIsRenewedInPlace(t *testing.T) {
	t.Parallel()
	sim, settings := startIggy(t, iggytest.Options{})
	old, renewed := testbed.NewPKI(t), testbed.NewPKI(t)
	nats := testbed.NATS(t, func(o *server.Options) { o.TLSConfig, o.TLSTimeout = old.ServerTLS(), 30 })
	settings = settings.With(env{"BRIDGE_SINKS": "nats", "BRIDGE_NATS_URL": nats.URL(), "BRIDGE_NATS_TLS_CA_FILE": old.CAFile})
	bridge := startReady(t, settings)

	nats.Kill(0)
	nats.Start(0, func(o *server.Options) { o.TLSConfig = renewed.ServerTLS() })
	sim.Churn(20)
	awaitPage(t, bridge, "/readyz", http.StatusServiceUnavailable, "BRIDGE_NATS_TLS_CA_FILE")
	if err := os.Rename(renewed.CAFile, old.CAFile); err != nil {
		t.Fatal(err)
	}
	awaitPage(t, bridge, "/readyz", http.StatusOK, "ok")
	awaitVerified(t, settings)
}
