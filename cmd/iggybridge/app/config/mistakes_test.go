package config

import (
	"strings"
	"testing"

	"iggybridge/internal/settings"
	"iggybridge/internal/test/testbed"
)

func TestAMistakeNamesItsVariableAndCauseButNoSecret(t *testing.T) {
	pki := testbed.NewPKI(t)
	for _, c := range []struct {
		given       vars
		name, cause string
	}{
		{vars{"IGGY_URL": " , "}, "IGGY_URL", "missing"},
		{vars{"IGGY_URL": "iggy://ada:hunter2@iggy:8090"}, "IGGY_URL", "HTTP API"},
		{vars{"IGGY_URL": "http://ada:hunter2"}, "IGGY_URL", "host:port"},
		{vars{"IGGY_URL": "http://ada:hunter2@iggy:99999"}, "IGGY_URL", "port"},
		{vars{"IGGY_URL": "http://iggy?password=hunter2"}, "IGGY_URL", "options"},
		{vars{"IGGY_URL": "::1"}, "IGGY_URL", "address 1"},
		{vars{"IGGY_URL": "http://ada:other@iggy"}, "IGGY_URL", "other credentials than BRIDGE_IGGY_PASSWORD"},
		{vars{"IGGY_URL": "https://a,http://b"}, "IGGY_URL", "rules out TLS"},
		{vars{"IGGY_TLS_CA_FILE": pki.CAFile}, "IGGY_URL", "rules out TLS"},
		{vars{"IGGY_USERNAME": "", "IGGY_PASSWORD": ""}, "IGGY_USERNAME", "credentials are missing"},
		{vars{"IGGY_PASSWORD": ""}, "IGGY_PASSWORD", "missing"},
		{vars{"IGGY_USERNAME": ""}, "IGGY_USERNAME", "missing"},
		{vars{"IGGY_TOKEN": "hunter2"}, "IGGY_TOKEN", "BRIDGE_IGGY_PASSWORD"},
		{vars{"IGGY_PASSWORD_FILE": file(t, "hunter2")}, "IGGY_PASSWORD", "BRIDGE_IGGY_PASSWORD_FILE"},
		{vars{"ADMIN_TOKEN": "hunter2"}, "ADMIN_TOKEN", "fewer than 16 characters"},
		{vars{"VIEW_TOKEN": "hunter2         "}, "VIEW_TOKEN", "fewer than 16 characters"},
		{vars{"VIEW_TOKEN_FILE": file(t, "hunter2\n")}, "VIEW_TOKEN_FILE", "fewer than 16 characters"},
		{vars{"ADMIN_TOKEN_FILE": "hunter2"}, "ADMIN_TOKEN_FILE", "cannot read"},
		{vars{"ADMIN_TOKEN_FILE": file(t, "\n")}, "ADMIN_TOKEN_FILE", "empty"},
		{vars{"ADMIN_TOKEN_FILE": file(t, "\xff\xfeh\x00i\x00")}, "ADMIN_TOKEN_FILE", "UTF-16"},
		{vars{"ADMIN_TOKEN_FILE": t.TempDir()}, "ADMIN_TOKEN_FILE", "cannot read"},
		{vars{"IGGY_TIMEOUT": "0"}, "IGGY_TIMEOUT", "too short"},
		{vars{"IGGY_MAX_RESPONSE": "64"}, "IGGY_MAX_RESPONSE", "counts bytes"},
		{vars{"IGGY_MAX_RESPONSE": "1,5MB"}, "IGGY_MAX_RESPONSE", "not a size"},
		{vars{"IGGY_MAX_RESPONSE": "1TB"}, "IGGY_MAX_RESPONSE", "not a size"},
		{vars{"IGGY_MAX_RESPONSE": "0.001PB"}, "IGGY_MAX_RESPONSE", "not a size"},
		{vars{"NATS_URL": "nats://hunter2,hunter2@nats"}, "NATS_URL", "%2C"},
		{vars{"NATS_STREAM": "iggy.metadata"}, "NATS_STREAM", "dots"},
		{vars{"NATS_SUBJECT_PREFIX": "iggy.*"}, "NATS_SUBJECT_PREFIX", "wildcards"},
		{vars{"NATS_SUBJECT_PREFIX": "."}, "NATS_SUBJECT_PREFIX", "words"},
		{vars{"NATS_KV_BUCKET": "a.b"}, "NATS_KV_BUCKET", "letters"},
		{vars{"NATS_REPLICAS": "7"}, "NATS_REPLICAS", "1 to 5"},
		{vars{"NATS_TOKEN": "hunter2", "NATS_CREDS_FILE": file(t, "hunter2")}, "NATS_CREDS_FILE", "one way"},
		{vars{"NATS_TLS_ENABLED": "maybe"}, "NATS_TLS_ENABLED", "neither"},
		{vars{"NATS_TLS_ENABLED": "false", "NATS_URL": "tls://n"}, "NATS_TLS_ENABLED", "calls for TLS"},
		{vars{"NATS_TLS_CA_FILE": pki.ClientKeyFile}, "NATS_TLS_CA_FILE", "no PEM certificate"},
		{vars{"NATS_TLS_CERT_FILE": pki.ClientCertFile}, "NATS_TLS_KEY_FILE", "missing"},
		{vars{"NATS_TLS_CERT_FILE": pki.ClientCertFile, "NATS_TLS_KEY_FILE": pki.ServerKeyFile}, "NATS_TLS_CERT_FILE", "does not match"},
		{vars{"KAFKA_BROKERS": "http://k"}, "KAFKA_BROKERS", "scheme"},
		{vars{"KAFKA_TOPIC": "a b"}, "KAFKA_TOPIC", "letters"},
		{vars{"KAFKA_TOPIC": ".."}, "KAFKA_TOPIC", "letters"},
		{vars{"KAFKA_SASL_USERNAME": "kay", "KAFKA_SASL_PASSWORD": "hunter2"}, "KAFKA_SASL_MECHANISM", "missing"},
		{vars{"KAFKA_SASL_MECHANISM": "plain"}, "KAFKA_SASL_USERNAME", "missing"},
		{vars{"RETENTION": "1M"}, "RETENTION", "minutes or months"},
		{vars{"RETENTION": "604800000"}, "RETENTION", "no unit"},
		{vars{"RETENTION": "99999999999d"}, "RETENTION", "hundred years"},
		{vars{"LEASE": "-5s"}, "LEASE", "not a duration"},
		{vars{"LEASE": "1,5s"}, "LEASE", "not a duration"},
		{vars{"LEASE": "5s BRIDGE_ADMIN_TOKEN=hunter2"}, "LEASE", "not a duration"},
		{vars{"START": "mc1_short"}, "START", "cursor"},
		{vars{"SINCE": "2025-10-13"}, "SINCE", "BRIDGE_START"},
		{vars{"UNTIL": "2025-10-13", "START": "latest"}, "UNTIL", "BRIDGE_START"},
		{vars{"START": "earliest", "SINCE": "2025-10-13 12:00:00"}, "SINCE", "no time zone"},
		{vars{"START": "earliest", "SINCE": "01/02/2025"}, "SINCE", "neither a time"},
		{vars{"START": "earliest", "SINCE": "2025-10-14", "UNTIL": "2025-10-13"}, "SINCE", "later than"},
		{vars{"START": "earliest", "UNTIL": "0001-01-01"}, "UNTIL", "1970"},
		{vars{"GROUPS": "users,topic"}, "GROUPS", `"topic" is not a group`},
		{vars{"ON_RESET": "ignore"}, "ON_RESET", "rebuild, stop"},
		{vars{"SOURCE": "http://ada:hunter2@iggy"}, "SOURCE", "URI"},
		{vars{"STATE_DIR": "/state # the volume"}, "STATE_DIR", "comment"},
		{vars{"IGGY_URL": "http://iggy:3000 # the first node"}, "IGGY_URL", "comment"},
		{vars{"CLUSTER": "eu.west"}, "CLUSTER", "letters"},
		{vars{"BUFFER": "lots"}, "BUFFER", "not a size"},
		{vars{"START": "1h"}, "START", "BRIDGE_SINCE"},
		{vars{"START": "earliest", "SINCE": "3M"}, "SINCE", "minutes or months"},
		{vars{"HTTP_ADDR": "8099"}, "HTTP_ADDR", "127.0.0.1:8099"},
		{vars{"HTTP_ADDR": "localhost"}, "HTTP_ADDR", "host:port"},
	} {
		_, _, err := load(t, minimal.with(c.given))
		if err == nil {
			t.Errorf("%q was accepted", c.given)
		} else if text := err.Error(); !strings.HasPrefix(text, settings.Prefix+"_"+c.name) || !strings.Contains(text, c.cause) ||
			strings.Contains(text, "\n") || strings.Contains(text, "hunter2") {
			t.Errorf("%q: want one line on %s with %q and no secret, got: %s", c.given, c.name, c.cause, text)
		}
	}
}

func TestAllMistakesAreReportedAtOnce(t *testing.T) {
	free := map[string]bool{"STATE_DIR": true, "INSTANCE": true, "SINKS": true}
	broken := vars{}
	for name := range tuned {
		if !free[name] && !strings.HasSuffix(name, "_USERNAME") && !strings.HasSuffix(name, "_PASSWORD") && !strings.HasSuffix(name, "_TOKEN") {
			broken[name] = "no! good!"
		}
	}
	_, _, err := load(t, tuned.with(broken))
	for name := range broken {
		if err == nil || !strings.Contains(err.Error(), settings.Prefix+"_"+name+":") {
			t.Errorf("%s is not named in: %v", name, err)
		}
	}
}
