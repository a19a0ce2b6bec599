package app

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"iggybridge/internal/test/testbed"
)

type env = testbed.Env

var (
	standard = Program{Kinds: builtIn}
	minimal  = env{"BRIDGE_IGGY_URL": "iggy", "BRIDGE_IGGY_TOKEN": "hunter2", "BRIDGE_NATS_URL": "nats"}
)

// readWith reads these variables and no others.
func readWith(t *testing.T, variables env, needs needs) *setup {
	t.Helper()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "BRIDGE_") {
			t.Setenv(name, "") // so that it is restored
			if err := os.Unsetenv(name); err != nil {
				t.Fatal(err)
			}
		}
	}
	for name, value := range variables {
		t.Setenv(name, value)
	}
	s := standard.read(needs)
	t.Cleanup(s.close)
	return s
}

func TestTheSinksAreThoseThatAreNamedOrHaveAnAddress(t *testing.T) {
	for _, c := range []struct {
		given      env
		only, want string
	}{
		{nil, "", "nats *nats.Events;"},
		{env{"BRIDGE_KAFKA_BROKERS": "k"}, "", "nats *nats.Events;kafka *kafka.Events;"},
		{env{"BRIDGE_SINKS": "NATS_KV nats-kv, Stdout"}, "", "nats-kv *nats.State;stdout *stdout.sink file;"},
		{env{"BRIDGE_CHECKPOINT": "file"}, "", "nats *nats.Events file;"},
		{env{"BRIDGE_SINKS": "nats,far-away:nats", "BRIDGE_SINK_FAR_AWAY_URL": "far"}, "", "nats *nats.Events;far-away *nats.Events;"},
		{env{"BRIDGE_SINKS": "kafka,far:nats-kv", "BRIDGE_SINK_FAR_URL": "far"}, "FAR", "far *nats.State;"},
		{env{"BRIDGE_SINKS": "kafka,another-builds"}, "nats-kv", "nats-kv *nats.State;"},
	} {
		s := readWith(t, minimal.With(c.given), needs{only: c.only})
		got := ""
		for _, o := range s.outputs {
			got += fmt.Sprintf("%s %T%s;", o.name, o.sink, map[bool]string{true: " file"}[o.usesFile()])
		}
		if got != c.want || s.reader.Err() != nil {
			t.Errorf("%v gave %q (%v), want %q", c.given, got, s.reader.Err(), c.want)
		}
	}
}

func TestAMistakeInTheSinksIsNamedOnce(t *testing.T) {
	for want, given := range map[string]env{
		"BRIDGE_SINKS: there is no sink":                    {"BRIDGE_NATS_URL": " , "},
		`BRIDGE_SINKS: "rabbitmq" is not a sink`:            {"BRIDGE_SINKS": "rabbitmq"},
		"BRIDGE_SINKS: the value is not a sink":             {"BRIDGE_SINKS": "nats://hunter2@nats"},
		`BRIDGE_SINKS: "../up:stdout" needs another name`:   {"BRIDGE_SINKS": "../up:stdout"},
		`BRIDGE_SINKS: "kafka:nats" needs another name`:     {"BRIDGE_SINKS": "kafka:nats"},
		`BRIDGE_SINKS: "a:nats" has the name of another`:    {"BRIDGE_SINKS": "a:stdout,a:nats"},
		"BRIDGE_KAFKA_BROKERS: it is missing":               {"BRIDGE_SINKS": "kafka,kafka-state"},
		"BRIDGE_SINK_FAR_URL: it is missing":                {"BRIDGE_SINKS": "far:nats"},
		"BRIDGE_NATS_URL: the value seems to end in a comm": {"BRIDGE_NATS_URL": "nats # ours"},
		"the sink nats: BRIDGE_NATS_SUBJECT_PREFIX must":    {"BRIDGE_NATS_SUBJECT_PREFIX": "_INBOX"},
		"the sink far: BRIDGE_SINK_FAR_SUBJECT_PREFIX must": {"BRIDGE_SINKS": "far:nats", "BRIDGE_SINK_FAR_URL": "far", "BRIDGE_SINK_FAR_SUBJECT_PREFIX": "_INBOX"},
		"BRIDGE_KAFKA_STATE_TOPIC: it is the same":          {"BRIDGE_KAFKA_BROKERS": "k", "BRIDGE_SINKS": "kafka,kafka-state", "BRIDGE_KAFKA_STATE_TOPIC": "iggy.metadata"},
	} {
		got := fmt.Sprint(readWith(t, minimal.With(given), needs{}).reader.Err())
		if !strings.HasPrefix(got, want) || strings.Contains(got, "\n") || strings.Contains(got, "hunter2") {
			t.Errorf("%v: want one line with %q and no secret, got: %s", given, want, got)
		}
	}
}

func TestNoSettingIsIgnoredInSilence(t *testing.T) {
	for name, given := range map[string]env{
		"BRIDGE_KAFKA_BROKERS":    {"BRIDGE_KAFKA_BROKERS": "k", "BRIDGE_SINKS": "nats"},
		"BRIDGE_NATS_KV_BUCKET":   {"BRIDGE_NATS_KV_BUCKET": "b"},
		"BRIDGE_SINK_FAR_STREAM":  {"BRIDGE_SINKS": "nats,far:nats-kv", "BRIDGE_SINK_FAR_URL": "far", "BRIDGE_SINK_FAR_STREAM": "S"},
		"BRIDGE_STATE_DIR":        {"BRIDGE_STATE_DIR": "/var/lib/bridge"},
		"BRIDGE_START":            {"BRIDGE_START": "earliest", "BRIDGE_SINKS": "nats-kv"},
		"BRIDGE_CHECKPOINT":       {"BRIDGE_CHECKPOINT": "broker", "BRIDGE_SINKS": "stdout", "BRIDGE_NATS_URL": ""},
		"BRIDGE_RETENTION":        {"BRIDGE_RETENTION": "1y", "BRIDGE_SINKS": "stdout", "BRIDGE_NATS_URL": ""},
		"BRIDGE_REBUILD_INTERVAL": {"BRIDGE_REBUILD_INTERVAL": "1h", "BRIDGE_START": "earliest", "BRIDGE_UNTIL": "now"},
		"BRIDGE_ADMIN_TOKEN":      {"BRIDGE_ADMIN_TOKEN": "hunter2-and-some-more", "BRIDGE_HTTP_ADDR": "off"},
		"BRIDGE_ADMIN_TOKEN_FILE": {"BRIDGE_ADMIN_TOKEN_FILE": "app.go", "BRIDGE_HTTP_ADDR": "off"},
	} {
		r := readWith(t, minimal.With(given), needs{}).reader
		if warnings := r.Warnings(); r.Err() != nil || len(warnings) != 1 || !strings.HasPrefix(warnings[0], name+": ignored, because") {
			t.Errorf("%v: want one warning of %s, got %q (%v)", given, name, warnings, r.Err())
		}
	}
	if warnings := readWith(t, minimal.With(env{"BRIDGE_STATE_DIR": imageStateDir}), needs{}).reader.Warnings(); len(warnings) > 0 {
		t.Errorf("the image's own settings give %q", warnings)
	}
}
