package main

import (
	"crypto/tls"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
	"github.com/twmb/franz-go/pkg/kfake"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

func mutualTLS(pki *testbed.PKI) *tls.Config {
	config := pki.ServerTLS()
	config.ClientAuth = tls.RequireAndVerifyClientCert
	return config
}

func tlsSettings(server string, pki *testbed.PKI) env {
	prefix := "BRIDGE_" + server + "_TLS_"
	return env{prefix + "CA_FILE": pki.CAFile, prefix + "CERT_FILE": pki.ClientCertFile, prefix + "KEY_FILE": pki.ClientKeyFile}
}

func TestIggyOverHTTPSWithAPrivateCAAndAClientCertificate(t *testing.T) {
	t.Parallel()
	pki := testbed.NewPKI(t)
	sim, settings := startIggy(t, iggytest.Options{TLS: mutualTLS(pki)})
	mustHold(t, finish(t, 1, settings, "check"), "BRIDGE_IGGY_TLS_CA_FILE")
	mustHold(t, finish(t, 1, settings.With(env{"BRIDGE_IGGY_TLS_CA_FILE": pki.CAFile}), "check"), "BRIDGE_IGGY_TLS_CERT_FILE")

	settings = settings.With(tlsSettings("IGGY", pki))
	mustHold(t, finish(t, 1, settings.With(env{"BRIDGE_IGGY_TLS_SERVER_NAME": "another"}), "check"), "not another")
	awaitFeed(t, sim, printed(startReady(t, settings)))
}

func TestARotatedSecretFileIsReadAfterAFailedLogin(t *testing.T) {
	t.Parallel()
	sim, settings := startIggy(t, iggytest.Options{})
	folder := t.TempDir()
	bridge := startReady(t, settings.With(env{
		"BRIDGE_IGGY_PASSWORD": "", "BRIDGE_IGGY_PASSWORD_FILE": writeFile(t, folder, "password", iggytest.Password+"\n"),
	}))
	sim.SetPassword("rotated-secret")
	sim.Node(0).Restart()
	sim.Churn(20)
	awaitPage(t, bridge, "/readyz", http.StatusServiceUnavailable, "wrong credentials")
	mustKeepSecret(t, bridge, iggytest.Password)

	writeFile(t, folder, "password", "rotated-secret\r\n")
	awaitPage(t, bridge, "/readyz", http.StatusOK, "ok")
	awaitFeed(t, sim, printed(bridge))
	mustKeepSecret(t, bridge, "rotated-secret")
}

func TestSecretsInAddressesWorkAndStayHiddenInAnOutage(t *testing.T) {
	t.Parallel()
	sim, _ := startIggy(t, iggytest.Options{})
	nats := testbed.NATS(t, func(o *server.Options) { o.Authorization = "nats/secret" })
	bridge := startReady(t, env{
		"BRIDGE_IGGY_URL": strings.Replace(sim.Node(0).URL(), "http://", "iggy+http://"+iggytest.Token+"@", 1),
		"BRIDGE_NATS_URL": "nats://nats/secret@" + nats.Proxy(0).Addr(), "BRIDGE_LOG_LEVEL": "debug",
	})
	sim.Node(0).SetDown(true)
	nats.Proxy(0).SetDown(true)
	testbed.Eventually(t, "both outages to be logged", func() bool {
		return strings.Contains(bridge.Stderr(), `"cause":"iggy"`) && strings.Contains(bridge.Stderr(), `"cause":"sink"`)
	})
	awaitPage(t, bridge, "/readyz", http.StatusServiceUnavailable, "nats")
	mustKeepSecret(t, bridge, iggytest.Token, "nats/secret")
	bridge.Terminate()
	if code := bridge.Wait(); code != 0 {
		t.Errorf("the exit code is %d, want 0", code)
	}
}

func TestNATSGetsItsTLSDomainAndNKeySettings(t *testing.T) {
	t.Parallel()
	_, settings := startIggy(t, iggytest.Options{})
	pki := testbed.NewPKI(t)
	user, err := nkeys.CreateUser()
	if err != nil {
		t.Fatal(err)
	}
	public, _ := user.PublicKey()
	seed, _ := user.Seed()
	nats := testbed.NATS(t, func(o *server.Options) {
		o.TLSConfig, o.TLSVerify, o.TLSTimeout = mutualTLS(pki), true, 30
		o.Nkeys, o.JetStreamDomain = []*server.NkeyUser{{Nkey: public}}, "hub"
	})
	settings = settings.With(tlsSettings("NATS", pki)).With(env{"BRIDGE_SINKS": "nats,nats-kv", "BRIDGE_NATS_URL": nats.URL(), "BRIDGE_NATS_DOMAIN": "hub"})
	mustHold(t, finish(t, 1, settings), "BRIDGE_NATS_")

	settings["BRIDGE_NATS_NKEY_SEED_FILE"] = writeFile(t, t.TempDir(), "seed", string(seed)+"\n")
	finish(t, 1, settings.With(env{"BRIDGE_NATS_DOMAIN": "another"}), "check")
	bridge := startReady(t, settings)
	awaitVerified(t, settings)
	mustKeepSecret(t, bridge, string(seed))
}

func TestKafkaGetsItsTLSAndSASLSettings(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	_, settings := startIggy(t, iggytest.Options{})
	pki := testbed.NewPKI(t)
	kafka, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.TLS(mutualTLS(pki)),
		kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "bridge", "kafka-secret"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(kafka.Close)
	settings = settings.With(tlsSettings("KAFKA", pki)).With(env{
		"BRIDGE_SINKS": "kafka,kafka-state", "BRIDGE_KAFKA_BROKERS": kafka.ListenAddrs()[0], "BRIDGE_KAFKA_COMPRESSION": "ZSTD",
		"BRIDGE_KAFKA_SASL_MECHANISM": "SCRAM-SHA-512", "BRIDGE_KAFKA_SASL_USERNAME": "bridge",
	})
	mustHold(t, finish(t, 1, settings.With(env{"BRIDGE_KAFKA_SASL_PASSWORD": "wrong"}), "check"), "FAIL  kafka: connect")

	settings["BRIDGE_KAFKA_SASL_PASSWORD_FILE"] = writeFile(t, t.TempDir(), "password", "kafka-secret\n")
	bridge := startReady(t, settings)
	awaitVerified(t, settings)
	mustKeepSecret(t, bridge, "kafka-secret")
}
