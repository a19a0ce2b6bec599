package config

import (
	"crypto/tls"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/client"
	"iggybridge/connector/pipeline"
	"iggybridge/internal/settings"
	"iggybridge/internal/test/testbed"
	"iggybridge/sinks/kafka"
	"iggybridge/sinks/nats"
)

// vars holds variables without their prefix.
type vars map[string]string

func (v vars) with(changes vars) vars {
	merged := maps.Clone(v)
	maps.Copy(merged, changes)
	return merged
}

var minimal = vars{"IGGY_URL": "http://iggy:3000", "IGGY_USERNAME": "ada", "IGGY_PASSWORD": "hunter2", "NATS_URL": "nats://nats:4222"}

// everything is what the built-in variables come to.
type everything struct {
	Bridge
	Iggy       client.Config
	NATS       nats.Config
	Kafka      kafka.Config
	Topic      string
	StateTopic string
}

func readEverything() (*everything, *settings.Reader) {
	var (
		r      settings.Reader
		all    everything
		source Iggy
		n      NATS
		k      Kafka
	)
	r.Read("BRIDGE_IGGY", &source)
	r.Read(settings.Prefix, &all.Bridge)
	r.Read("BRIDGE_NATS", &n)
	r.Read("BRIDGE_KAFKA", &k)
	all.Iggy, all.NATS, all.Kafka, all.Topic, all.StateTopic = source.Config, n.Config, k.Config, k.Topic, k.StateTopic
	return &all, &r
}

// setOnly sets these variables, and unsets the others of the bridge.
func setOnly(t *testing.T, v vars) {
	t.Helper()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "BRIDGE_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range v {
		t.Setenv("BRIDGE_"+name, value)
	}
}

func load(t *testing.T, v vars) (_ *everything, warnings []string, _ error) {
	t.Helper()
	setOnly(t, v)
	return loadEnvironment()
}

func loadEnvironment() (_ *everything, warnings []string, _ error) {
	all, r := readEverything()
	for _, unknown := range r.Unknowns() {
		r.Warn("%s", unknown)
	}
	return all, r.Warnings(), r.Err()
}

func mustLoad(t *testing.T, v vars) *everything {
	t.Helper()
	s, _, err := load(t, v)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// describe shows all that the settings come to, with their functions called.
func describe(s everything) []string {
	text := fmt.Sprintln(s.Iggy.Credentials()) + fmt.Sprintln(s.NATS.Credentials()) + fmt.Sprintln(s.AdminToken.Read())
	if s.Kafka.Credentials != nil {
		text += fmt.Sprintln(s.Kafka.Credentials())
	}
	s.Iggy.Credentials, s.NATS.Credentials, s.Kafka.Credentials, s.AdminToken = nil, nil, nil, settings.Secret{}
	s.Since, s.Until = moment{}, moment{} // which the pipeline has
	for _, config := range []**tls.Config{&s.Iggy.TLS, &s.NATS.TLS, &s.Kafka.TLS} {
		text += fmt.Sprintln(*config != nil)
		*config = nil
	}
	return strings.Split(fmt.Sprintf("%s %+v", text, s), " ")
}

func file(t *testing.T, text string) string {
	t.Helper()
	return testbed.WriteFile(t, t.TempDir(), "file", text)
}

func TestDefaults(t *testing.T) {
	s := mustLoad(t, minimal.with(vars{"KAFKA_BROKERS": "kafka:9092"}))
	host, _ := os.Hostname()
	want := pipeline.Config{
		Source: "/iggy", Groups: iggy.All, From: iggy.Current, Instance: host,
		PollInterval: 50 * time.Millisecond, HeartbeatInterval: 30 * time.Second, RebuildInterval: 24 * time.Hour, Lease: 10 * time.Second,
		RebuildWithinRetention: true,
	}
	if diff := cmp.Diff(want, s.Pipeline); diff != "" {
		t.Error(diff)
	}
	got := fmt.Sprintln(s.Iggy.Timeout, s.Iggy.MaxResponse, s.NATS.Stream, s.NATS.SubjectPrefix, s.NATS.Bucket, s.Retention,
		s.Topic, s.StateTopic, s.Buffer, s.Checkpoint, s.StateDir, s.HTTPAddr, s.LogLevel)
	if want := "10s 67108864 IGGY_METADATA iggy.metadata iggy_metadata 168h0m0s " +
		"iggy.metadata iggy.metadata.state 67108864 broker ./iggybridge-state 127.0.0.1:8099 INFO\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

// tuned gives every plain variable another value than its default.
var tuned = vars{
	"IGGY_URL": "http://a:3000,http://b:3000", "IGGY_USERNAME": "ada", "IGGY_PASSWORD": "hunter2", "IGGY_TIMEOUT": "90s", "IGGY_MAX_RESPONSE": "1048576",
	"SINKS": "nats-kv,kafka-state", "NATS_URL": "nats://n:4222", "NATS_STREAM": "S", "NATS_SUBJECT_PREFIX": "a.b", "NATS_KV_BUCKET": "B",
	"NATS_REPLICAS": "3", "NATS_DOMAIN": "hub", "NATS_TOKEN": "nats-token",
	"NATS_MAX_BYTES": "1GiB", "NATS_INBOX_PREFIX": "_INBOX_b", "NATS_TLS_FIRST": "true",
	"KAFKA_BROKERS": "k:9092,l:9093", "KAFKA_TOPIC": "T", "KAFKA_STATE_TOPIC": "U", "KAFKA_REPLICATION": "10", "KAFKA_COMPRESSION": "zstd",
	"KAFKA_SASL_MECHANISM": "scram-sha-256", "KAFKA_SASL_USERNAME": "kay", "KAFKA_SASL_PASSWORD": "sesame", "KAFKA_TLS_ENABLED": "true",
	"RETENTION": "336h", "START": "earliest", "SINCE": "2025-10-13T00:00:00Z", "UNTIL": "2025-10-14T10:30:00Z", "GROUPS": "consumer_groups,users",
	"UNKNOWN_RECORDS": "stop", "ON_RESET": "stop", "POLL_INTERVAL": "1500ms", "HEARTBEAT_INTERVAL": "0", "REBUILD_INTERVAL": "36h", "SOURCE": "/Prod",
	"CHECKPOINT": "file", "STATE_DIR": "/my state", "LEASE": "5m", "INSTANCE": "One", "HTTP_ADDR": "localhost:9", "ADMIN_TOKEN": "a-long-admin-token",
	"LOG_LEVEL": "warn", "LOG_FORMAT": "text", "CLUSTER": "staging", "BUFFER": "1GB",
}

func TestEveryVariableHasAnEffect(t *testing.T) {
	whole := describe(*mustLoad(t, tuned))
	for name := range tuned {
		if s, _, err := load(t, tuned.with(vars{name: ""})); err == nil && slices.Equal(describe(*s), whole) {
			t.Errorf("%s changes nothing", name)
		}
	}
}

func TestWhatAnEnvFileLeavesIsDropped(t *testing.T) {
	want := describe(*mustLoad(t, tuned))
	for _, form := range []string{"%s\r", " %s\t", `"%s"`, "'%s' \r\n", "“%s”", "%s\u00a0"} {
		typed := vars{"NATS_CREDS_FILE": fmt.Sprintf(form, "")}
		for name, value := range tuned {
			typed[name] = fmt.Sprintf(form, value)
		}
		if diff := cmp.Diff(want, describe(*mustLoad(t, typed))); diff != "" {
			t.Errorf("%q: %s", form, diff)
		}
	}
}

func TestTypedFormsEqualTheCleanForm(t *testing.T) {
	want := describe(*mustLoad(t, tuned))
	same := func(changes vars) {
		t.Helper()
		if s, _, err := load(t, tuned.with(changes)); err != nil {
			t.Errorf("%q: %v", changes, err)
		} else if diff := cmp.Diff(want, describe(*s)); diff != "" {
			t.Errorf("%q: %s", changes, diff)
		}
	}
	for name, forms := range map[string][]string{
		"IGGY_URL":             {"a:3000, b:3000,", "HTTP://A:3000/ http://b:3000//", "a,b,a", "iggy+http://ada@a,iggy+http://b", `"a", "b"`},
		"IGGY_TIMEOUT":         {"1m30s", "1.5 min", "90 S", "1m 30s"},
		"IGGY_MAX_RESPONSE":    {"1MiB", "1 mib", "1024Ki"},
		"SINKS":                {"nats-kv, kafka-state,", "nats-kv kafka-state"},
		"NATS_URL":             {"n", "NATS://n:4222/,"},
		"NATS_SUBJECT_PREFIX":  {"a.b.", "a.b.>"},
		"KAFKA_BROKERS":        {"k, l:9093,", "SASL_SSL://k:9092,kafka://l:9093/"},
		"KAFKA_REPLICATION":    {"010"},
		"KAFKA_SASL_MECHANISM": {"SCRAM-SHA-256", "scram_sha_256"},
		"KAFKA_TLS_ENABLED":    {"TRUE", "yes", "1"},
		"RETENTION":            {"14d", "2w", "14 Days"},
		"START":                {"Earliest"},
		"SINCE":                {"2025-10-13", "2025/10/13", "2025-10-13T02:00:00+02:00", "2025-10-12 19:00 -0500", "2025-10-13t00:00:00.000z", "2025-10-13 00:00:00 UTC"},
		"GROUPS":               {"Users, consumer-groups,"},
		"HEARTBEAT_INTERVAL":   {"0s", "OFF"},
		"REBUILD_INTERVAL":     {"1d12h", "1.5d"},
		"LEASE":                {"5M"},
		"HTTP_ADDR":            {"http://LocalHost:9/"},
		"LOG_LEVEL":            {"WARNING"},
	} {
		for _, form := range forms {
			same(vars{name: form})
		}
	}
	same(vars{"IGGY_URL": "iggy+http://ada:hunter%32@a:3000,b", "IGGY_USERNAME": "", "IGGY_PASSWORD": ""})
	same(vars{"NATS_URL": "nats://nats-token@n", "NATS_TOKEN": ""})
	same(vars{"KAFKA_BROKERS": "ssl://kay:sesame@k,l:9093", "KAFKA_SASL_USERNAME": "", "KAFKA_SASL_PASSWORD": "", "KAFKA_TLS_ENABLED": ""})
	for _, name := range []string{"IGGY_USERNAME", "IGGY_PASSWORD", "NATS_TOKEN", "KAFKA_SASL_USERNAME", "KAFKA_SASL_PASSWORD", "ADMIN_TOKEN"} {
		same(vars{name: "", name + "_FILE": file(t, "\uFEFF"+tuned[name]+"\r\n")})
	}
}

func TestOddSecretsArriveIntact(t *testing.T) {
	for password, given := range map[string]vars{
		"p/a?s#s@w:o%rd": {"NATS_URL": "nats://ada:p/a?s#s@w:o%rd@n"},
		"a,b c":          {"NATS_URL": "ada:a%2Cb%20c@n"},
		" spaced ":       {"NATS_USERNAME": "ada", "NATS_PASSWORD": `" spaced "`},
		"a #b":           {"NATS_USERNAME": "ada", "NATS_PASSWORD": "a #b"},
		`"half`:          {"NATS_USERNAME": "ada", "NATS_PASSWORD": `"half`},
		` "all" `:        {"NATS_USERNAME": "ada", "NATS_PASSWORD_FILE": file(t, " \"all\" \n")},
	} {
		s := mustLoad(t, minimal.with(given))
		if got, err := s.NATS.Credentials(); err != nil || got != (nats.Credentials{Username: "ada", Password: password}) || strings.Contains(s.NATS.URL, "@") {
			t.Errorf("%v gave %+v (%v) and the URL %s", given, got, err, s.NATS.URL)
		}
	}
}

func TestAddresses(t *testing.T) {
	ca := testbed.NewPKI(t).CAFile
	for want, given := range map[string]vars{
		"http://[::1]:3000":    {"IGGY_URL": "[::1]"},
		"https://gateway/iggy": {"IGGY_URL": "https://gateway/iggy/"},
		"https://iggy:3000":    {"IGGY_URL": "iggy:3000", "IGGY_TLS_CA_FILE": ca},
	} {
		if got := mustLoad(t, minimal.with(given)).Iggy.Nodes; !slices.Equal(got, []string{want}) {
			t.Errorf("%v gave %v, want %s", given, got, want)
		}
	}
	if mustLoad(t, minimal.with(vars{"NATS_URL": "tls://n"})).NATS.TLS == nil {
		t.Error("tls:// does not turn TLS on")
	}
}

func TestARenewedClientCertificateIsUsed(t *testing.T) {
	old, renewed := testbed.NewPKI(t), testbed.NewPKI(t)
	config := mustLoad(t, minimal.with(vars{"NATS_TLS_CERT_FILE": old.ClientCertFile, "NATS_TLS_KEY_FILE": old.ClientKeyFile})).NATS.TLS
	want := renewed.ClientTLS().Certificates[0].Certificate
	for from, to := range map[string]string{renewed.ClientCertFile: old.ClientCertFile, renewed.ClientKeyFile: old.ClientKeyFile} {
		if err := os.Rename(from, to); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := config.GetClientCertificate(nil); err != nil || !cmp.Equal(got.Certificate, want) {
		t.Errorf("the old certificate is still offered (%v)", err)
	}
}

func TestUnknownVariablesGetTheNearestName(t *testing.T) {
	for typed, nearest := range map[string]string{
		"BRIDGE_KAFKA_BROKER": "BRIDGE_KAFKA_BROKERS", "BRIDGE_KAFKA_TLS": "BRIDGE_KAFKA_TLS_ENABLED",
		"BRIDGE_KAFKA_URL": "BRIDGE_KAFKA_BROKERS", "BRIDGE_KAFKA_BOOTSTRAP_SERVERS": "BRIDGE_KAFKA_BROKERS", "BRIDGE_NATS_SERVERS": "BRIDGE_NATS_URL",
		"BRIDGE_KAFKA_PASSWORD": "BRIDGE_KAFKA_SASL_PASSWORD", "BRIDGE_PORT": "--help lists the settings", "BRIDGE_COLOUR": "--help lists the settings",
		"BRIDGE_IGGY_USER": "BRIDGE_IGGY_USERNAME", "bridge_lease": "BRIDGE_LEASE", "\uFEFFBRIDGE_START": "BRIDGE_START",
	} {
		t.Run(typed, func(t *testing.T) {
			setOnly(t, minimal)
			t.Setenv(typed, "hunter2")
			_, warnings, err := loadEnvironment()
			if err != nil || len(warnings) != 1 || !strings.HasSuffix(warnings[0], nearest) || strings.Contains(warnings[0], "hunter2") {
				t.Errorf("got %q (%v), want a warning that names %s", warnings, err, nearest)
			}
		})
	}
}

func TestVariablesWithoutThePrefixAreNotRead(t *testing.T) {
	want := describe(*mustLoad(t, minimal))
	for name := range tuned {
		t.Setenv(name, "nonsense")
		if minimal[name] == "" {
			os.Unsetenv(settings.Prefix + "_" + name) // which mustLoad has arranged to restore
		}
	}
	if s, r := readEverything(); r.Err() != nil || !slices.Equal(describe(*s), want) {
		t.Errorf("the settings changed (%v)", r.Err())
	}
}

func TestKubernetesServiceLinksAreNotMentioned(t *testing.T) {
	_, warnings, err := load(t, minimal.with(vars{
		"PORT": "tcp://10.0.0.1:8099", "PORT_8099_TCP": "tcp://10.0.0.1:8099", "PORT_8099_TCP_ADDR": "10.0.0.1", "SERVICE_HOST": "10.0.0.1",
		"SERVICE_PORT": "8099", "SERVICE_PORT_HTTP": "8099", "NATS_PORT": "tcp://10.0.0.2:4222", "NATS_SERVICE_HOST": "10.0.0.2",
	}))
	if err != nil || len(warnings) > 0 {
		t.Errorf("got %q (%v)", warnings, err)
	}
}

func TestTheClusterGoesIntoEveryDefaultAndNoGivenName(t *testing.T) {
	for want, given := range map[string]vars{
		"/iggy/staging IGGY_STAGING_METADATA iggy.staging.metadata iggy_staging_metadata iggy.staging.metadata iggy.staging.metadata.state": {"CLUSTER": "staging"},
		"/iggy/EU-1 IGGY_X iggy.eu-1.metadata iggy_eu-1_metadata iggy.x iggy.eu-1.metadata.state":                                           {"CLUSTER": "EU-1", "NATS_STREAM": "IGGY_X", "KAFKA_TOPIC": "iggy.x"},
	} {
		s := mustLoad(t, minimal.with(given))
		if got := fmt.Sprintln(s.Pipeline.Source, s.NATS.Stream, s.NATS.SubjectPrefix, s.NATS.Bucket, s.Topic, s.StateTopic); got != want+"\n" {
			t.Errorf("got  %swant %s", got, want)
		}
	}
}

func TestLongRetentionsAndTimesBack(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{"forever": -1, "For Ever": -1, "1y": 365 * day, "2 years": 730 * day} {
		if got := mustLoad(t, minimal.with(vars{"RETENTION": text})).Retention; got != want {
			t.Errorf("%s is %d, want %s", text, got, want)
		}
	}
	before := time.Now()
	s := mustLoad(t, minimal.with(vars{"START": "earliest", "SINCE": "1h", "REBUILD_INTERVAL": "24h"}))
	if since := s.Pipeline.Since.Add(time.Hour); since.Before(before) || since.After(time.Now()) {
		t.Errorf("an hour before %s is not %s", before, s.Pipeline.Since)
	}
	if s.Pipeline.RebuildWithinRetention {
		t.Error("a rebuild interval that was given may be shortened")
	}
}

func TestUntilCoversItsLastUnitInUTC(t *testing.T) {
	for until, want := range map[string]string{
		"2025-10-13":               "2025-10-13T23:59:59.999999999Z",
		"2025/10/13":               "2025-10-13T23:59:59.999999999Z",
		"2025-10-13 14:00 +02:00":  "2025-10-13T12:00:59.999999999Z",
		"2025-10-13T14:00:00.000Z": "2025-10-13T14:00:00Z",
	} {
		s, warnings, err := load(t, minimal.with(vars{"START": "earliest", "SINCE": "2025-10-13", "UNTIL": until}))
		if err != nil || len(warnings) > 0 {
			t.Fatalf("%s: %q, %v", until, warnings, err)
		}
		if got := s.Pipeline.Until.Format(time.RFC3339Nano); got != want {
			t.Errorf("%s ends at %s, want %s", until, got, want)
		}
	}
}

func TestOurOwnSettingsPassVet(t *testing.T) {
	for _, spec := range []any{new(Bridge), new(Iggy), new(NATS), new(Kafka), new(Route)} {
		if err := settings.Vet("BRIDGE_OWN", spec); err != nil {
			t.Errorf("%T: %v", spec, err)
		}
	}
}
