package e2e

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

func TestOddNamesArriveIntactAndReachNoSubjectHeaderOrLog(t *testing.T) {
	const tag = "Xyzzy" // in every name, and nowhere else
	plain := regexp.MustCompile(`^[$\w./-]+$`)
	on(t, bothBrokers, func(t *testing.T, broker broker) {
		r, keys := newRig(t, broker, iggytest.Options{}), state{broker.readState()}
		events, stateSink := broker.sinks()
		r.env["BRIDGE_SINKS"], r.env["BRIDGE_LOG_LEVEL"] = events+","+stateSink, "debug"
		b := r.begin()
		for _, name := range []string{"a.b", "a b", "*", ">", `"'\`, "a\r\nNats-Msg-Id: 1\r\n", "\x00\t", "поток 流 🌊", "<&>\u2028"} {
			r.sim.CreateTopic(r.sim.CreateStream(tag+name), name+tag, 1)
			r.sim.CreateUser(tag + name)
		}
		b.requestRebuild()
		r.verify("initial", "requested")
		keys.verify(t, r.sim)

		for _, m := range append(r.feed.Messages(), keys.Messages()...) {
			if address := m.Subject + m.Key; !plain.MatchString(address) || strings.Contains(address, tag) {
				t.Errorf("a message went to %q", address)
			}
			for name, value := range m.Headers {
				if strings.Contains(name+value, tag) {
					t.Errorf("a message has the header %q: %q", name, value)
				}
			}
		}
		if strings.Contains(b.Stderr(), tag) {
			t.Error("a name is in the log")
		}
	})
}

func TestEventsAreCloudEventsAtTheirPromisedAddress(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, broker broker) {
		r := newRig(t, broker, iggytest.Options{})
		r.env["BRIDGE_HEARTBEAT_INTERVAL"] = "100ms"
		r.begin()
		r.sim.Append("200", "1", `"body":"AAEC"`)
		r.sim.Churn(500)
		testbed.Eventually(t, "a heartbeat", func() bool {
			values := r.feed.Values()
			return r.feed.reached(r.sim.LogID(), r.sim.HeadOp()) && open(values[len(values)-1]).Type == "iggy.metadata.heartbeat"
		})
		r.verify("initial", "requested") // the bridge itself asks for a snapshot, a second after the unknown record

		for _, m := range r.feed.Messages() {
			var e cloudevents.Event
			must(t, json.Unmarshal(m.Value, &e))
			must(t, e.Validate())
			address := e.Type()
			if m.Key != "" && e.Subject() != "" {
				address = e.Subject()
			}
			if m.Subject+m.Key != address || m.Headers["content-type"] != cloudevents.ApplicationCloudEventsJSON {
				t.Fatalf("an event for %s went to %s, with the headers %v", address, m.Subject+m.Key, m.Headers)
			}
		}
	})
}

func TestSecretInAURLThatFailsIsInNoOutput(t *testing.T) {
	t.Parallel()
	const secret = "hunter2hunter2"
	nats := oneNATS(t)
	s := newSite(t, iggytest.Options{})
	s.env = s.env.With(nats.env())
	dead := testbed.NewProxy(t, nats.proxies()[0].Addr())
	dead.SetDown(true)

	for name, c := range map[string]struct {
		cause connector.Cause
		env   testbed.Env
	}{
		"Iggy password": {connector.CauseIggy, testbed.Env{
			"BRIDGE_IGGY_URL": "http://iggy:" + secret + "@" + dead.Addr(), "BRIDGE_IGGY_USERNAME": "", "BRIDGE_IGGY_PASSWORD": "",
		}},
		"NATS password": {connector.CauseSink, testbed.Env{"BRIDGE_NATS_URL": "nats://bridge:" + secret + "@" + dead.Addr()}},
		"NATS token":    {connector.CauseSink, testbed.Env{"BRIDGE_NATS_URL": "nats://" + secret + "@" + dead.Addr()}},
		"Kafka password": {connector.CauseSink, testbed.Env{
			"BRIDGE_SINKS": "kafka", "BRIDGE_KAFKA_BROKERS": dead.Addr(),
			"BRIDGE_KAFKA_SASL_MECHANISM": "plain", "BRIDGE_KAFKA_SASL_USERNAME": "bridge", "BRIDGE_KAFKA_SASL_PASSWORD": secret,
		}},
	} {
		b := s.start(c.env.With(testbed.Env{"BRIDGE_LOG_LEVEL": "debug"}))
		b.awaitTrouble(c.cause, 1)
		var output string
		for _, path := range []string{"/healthz", "/readyz", "/status", "/metrics"} {
			_, body := b.Get(path)
			output += body
		}
		b.stop()
		output += b.Stdout() + b.Stderr()
		testbed.MustHold(t, output, dead.Addr())
		for _, hidden := range []string{secret, iggytest.Password, adminToken} {
			if strings.Contains(output, hidden) {
				t.Errorf("with a %s, the output holds %q:\n%s", name, hidden, output)
			}
		}
	}
}
