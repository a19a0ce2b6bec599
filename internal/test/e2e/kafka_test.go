package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/promise"
	"iggybridge/internal/test/testbed"
)

func TestOAuthLosesNothingThroughRenewalsAndOutages(t *testing.T) {
	t.Parallel()
	issuer, addr := testbed.NewIssuer(t, 5*time.Second), testbed.FreeAddr(t)
	k := &kafkaBroker{t, testbed.RealKafka(t, issuer.KafkaOptions(addr)), testbed.Name(t)}
	r := newRig(t, k, iggytest.Options{})
	r.env = r.env.With(testbed.Env{"BRIDGE_KAFKA_BROKERS": addr, "BRIDGE_KAFKA_SASL_MECHANISM": "oauthbearer", "BRIDGE_LOG_LEVEL": "debug"})
	client := testbed.Env{
		"BRIDGE_KAFKA_OAUTH_TOKEN_URL":     issuer.TokenURL,
		"BRIDGE_KAFKA_OAUTH_TLS_CA_FILE":   issuer.CAFile,
		"BRIDGE_KAFKA_OAUTH_CLIENT_ID":     testbed.OAuthClientID,
		"BRIDGE_KAFKA_OAUTH_CLIENT_SECRET": testbed.OAuthClientSecret,
		"BRIDGE_KAFKA_OAUTH_AUDIENCE":      testbed.OAuthAudience,
		"BRIDGE_KAFKA_OAUTH_EXTENSIONS":    "logicalCluster=lkc-1",
		"BRIDGE_ROUTES":                    "audit",
		"BRIDGE_ROUTE_AUDIT_TO":            "kafka",
	}
	var started []bridge
	start := func(env testbed.Env) bridge {
		started = append(started, r.start(env))
		return started[len(started)-1]
	}

	issuer.Down.Store(true)
	b := start(client)
	b.awaitLog("answers 503")
	issuer.Down.Store(false)
	r.verify("initial")

	stopLoad := r.load()
	for tokens := len(issuer.Signed()) + 4; len(issuer.Signed()) < tokens; {
		r.progress()
	}
	failures := b.firstSink().Errors[connector.CauseSink]
	issuer.Down.Store(true)
	b.await("to run out of tokens", func(s connector.Status) bool { return !s.Route && !s.Ready && s.Errors[connector.CauseSink] > failures })
	issuer.Down.Store(false)
	r.progress()
	stopLoad()
	r.verify("initial")
	r.awaitPromise(promise.Route{}, k.Read("iggy.route.audit").Values)
	b.stop()
	if strings.Contains(b.Stderr(), "wrong credentials") {
		t.Error("it used a token that had expired, or took an outage for a refusal")
	}

	start(client.With(testbed.Env{"BRIDGE_KAFKA_OAUTH_CLIENT_SECRET": "other"})).wantRefusal("invalid_client", "BRIDGE_KAFKA_OAUTH_CLIENT_SECRET")
	start(client.With(testbed.Env{"BRIDGE_KAFKA_OAUTH_AUDIENCE": "other"})).wantRefusal("rejected the token")
	start(testbed.Env{ // this broker is not MSK, so a login that is rejected is as far as it gets
		"BRIDGE_KAFKA_SASL_MECHANISM": "aws-msk-iam", "BRIDGE_KAFKA_AWS_REGION": "eu-west-1", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ACCESS_KEY_ID": "AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY": testbed.OAuthClientSecret, "AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull,
	}).wantRefusal("rejected the AWS identity")

	file := filepath.Join(t.TempDir(), "token")
	write := func(token string) { must(t, os.WriteFile(file, []byte(token+"\n"), 0o600)) }
	write(testbed.NewIssuer(t, 0).Sign(testbed.OAuthAudience, time.Hour))
	start(testbed.Env{"BRIDGE_KAFKA_OAUTH_TOKEN_FILE": file}).wantRefusal("rejected the token")
	write(issuer.Sign(testbed.OAuthAudience, time.Hour))
	start(testbed.Env{"BRIDGE_KAFKA_OAUTH_TOKEN_FILE": file})
	r.progress()
	r.verify("initial")

	for _, b := range started {
		for _, secret := range append(issuer.Signed(), testbed.OAuthClientSecret) {
			if _, status := b.Get("/status"); strings.Contains(b.Stderr()+b.Stdout()+status, secret[strings.LastIndex(secret, ".")+1:]) {
				t.Fatal("a token or the client's secret is in the output")
			}
		}
	}
}

func TestKafkaQuotaCausesNoTakeoverAndNoAbort(t *testing.T) {
	t.Parallel()
	k := &kafkaBroker{t, testbed.RealKafka(t, testbed.KafkaOptions{}), testbed.Name(t)}
	altered, err := k.Admin().AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: new("iggybridge")}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 50_000}},
	}})
	must(t, err)
	must(t, altered[0].Err)
	r := newRig(t, k, iggytest.Options{})
	r.env = r.env.With(testbed.Env{"BRIDGE_LEASE": "3s"})
	holder := r.begin()
	standby := r.start(testbed.Env{"BRIDGE_INSTANCE": "second"})
	first := standby.await("to stand by", func(s connector.Status) bool { return s.Role == connector.Standby && s.Holder != "" })

	r.sim.Churn(1500) // over a megabyte
	holder.awaitLog("producer_byte_rate")
	r.verify("initial")
	now := standby.await("to find the holder", func(s connector.Status) bool { return s.Role != connector.Waiting })
	if now.Role != connector.Standby || now.Commits > 0 || now.Holder != first.Holder || holder.awaitActive().Errors[connector.CauseFenced] > 0 {
		t.Errorf("there was a takeover, and the standby is now %+v", now)
	}

	// An aborted event would come before its repeat, and push the rest back.
	uncommitted := k.Client(kgo.ConsumeTopics(k.topic))
	for _, want := range r.feed.Values() {
		fetched := uncommitted.PollRecords(t.Context(), 1)
		must(t, fetched.Err())
		if got := fetched.Records()[0]; !bytes.Equal(got.Value, want) {
			t.Fatalf("events were aborted at or before offset %d", got.Offset)
		}
	}
}
