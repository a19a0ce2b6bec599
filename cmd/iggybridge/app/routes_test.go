package app

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"iggybridge/connector"
	"iggybridge/connector/entity"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

// withRoute returns the least settings with the route r, whose own are given without their prefix.
func withRoute(given env) env {
	all := minimal.With(env{"BRIDGE_ROUTES": "r"})
	for name, value := range given {
		if !strings.HasPrefix(name, "BRIDGE_") {
			name = "BRIDGE_ROUTE_R_" + name
		}
		all[name] = value
	}
	return all
}

// routeOf returns nil for a sink.
func routeOf(o *output) *routeProducer {
	producer, _ := o.producer.(*routeProducer)
	return producer
}

func TestARouteHasTheDefaultsOfItsDestination(t *testing.T) {
	url := filepath.Join(t.TempDir(), "url")
	if err := os.WriteFile(url, []byte("https://hooks.example.com/x\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, given := range map[string]env{
		"*nats.Events from *nats.Events, exactly once":                   {"TO": "NATS"},
		"*nats.Events from *nats.Events, in a file":                      {"TO": "nats", "BRIDGE_CHECKPOINT": "file"},
		"*kafka.Events from *nats.Events, exactly once, latest":          {"TO": "kafka", "START": "latest", "BRIDGE_KAFKA_BROKERS": "k"},
		"*stdout.sink from *kafka.Events, in a file":                     {"TO": "stdout", "BRIDGE_KAFKA_BROKERS": "k", "BRIDGE_SINKS": "kafka,nats"},
		"*webhook.Sink from *nats.Events, in *nats.Checkpoints, latest":  {"TO_FILE": url},
		"*webhook.Sink from *kafka.Events, in *kafka.Checkpoints, slack": {"TO": "http://h", "FROM": "kafka", "BRIDGE_KAFKA_BROKERS": "k", "START": "1h", "FORMAT": "slack"},
	} {
		t.Run(want, func(t *testing.T) {
			s := readWith(t, withRoute(given), needs{})
			if err := s.reader.Err(); err != nil || len(s.reader.Warnings())+len(s.reader.Unknowns()) > 0 {
				t.Fatal(err, s.reader.Warnings(), s.reader.Unknowns())
			}
			o := s.outputs[len(s.outputs)-1]
			got := fmt.Sprintf("%T from %T", o.sink, routeOf(o).feed.Reader)
			for _, trait := range []struct {
				has  bool
				text string
			}{
				{routeOf(o).config.ExactlyOnce, "exactly once"}, {o.usesFile(), "in a file"}, {o.keeper != nil, fmt.Sprintf("in %T", o.keeper)},
				{routeOf(o).config.Start.Latest, "latest"}, {routeOf(o).config.Digest, "slack"},
			} {
				if trait.has {
					got += ", " + trait.text
				}
			}
			if got != want {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestTheClusterGoesIntoARoutesNames(t *testing.T) {
	s := readWith(t, withRoute(env{"BRIDGE_ROUTES": "", "BRIDGE_CLUSTER": "staging", "BRIDGE_ROUTE_TEAM_A_TO": "nats"}), needs{})
	r, _ := s.readRoute("team_a")
	if got := fmt.Sprint(r.config.NATS, r.config.Kafka); got != "{IGGY_STAGING_ROUTE_TEAM_A iggy.staging.route.team_a} {iggy.staging.route.team_a}" {
		t.Errorf("got %s", got)
	}
}

func TestAnExpressionKeepsItsOwnQuotes(t *testing.T) {
	e := &entity.Event{Change: &entity.Change{Action: entity.Deleted, Names: entity.Names{Stream: "a #1"}}}
	for _, expression := range []string{`"deleted" == action && names.stream == "a #1"`, `'names.stream == "a #1"'`, "\"action == 'deleted'\"\r"} {
		s := readWith(t, withRoute(env{"TO": "stdout", "WHERE": expression}), needs{})
		if err := s.reader.Err(); err != nil {
			t.Fatal(err)
		}
		if filter := routeOf(s.outputs[1]).config.Where; filter == nil {
			t.Errorf("%s gave no filter", expression)
		} else if matched, err := filter.Match(e); !matched {
			t.Errorf("%s does not match: %v", expression, err)
		}
	}
}

func TestAMistakeInARouteNamesItsVariable(t *testing.T) {
	for want, given := range map[string]env{
		`BRIDGE_ROUTES: "a-b" is not a valid name`:                  {"BRIDGE_ROUTES": "a-b"},
		`BRIDGE_ROUTES: "nats_kv" is the name of a sink`:            {"BRIDGE_ROUTES": "nats_kv"},
		"BRIDGE_ROUTES: a route never ends":                         {"TO": "nats", "BRIDGE_START": "earliest", "BRIDGE_UNTIL": "1h"},
		"BRIDGE_ROUTE_R_TO: it is missing":                          {},
		"BRIDGE_ROUTE_R_TO: it is neither a URL":                    {"TO": "hooks.example/hunter2"},
		"BRIDGE_ROUTE_R_TO: it is neither a URL that":               {"TO": `" "`},
		"BRIDGE_ROUTE_R_TO: it must be a URL":                       {"TO": "ftp://host/hunter2"},
		"BRIDGE_ROUTE_R_TO: nats-kv holds the current state":        {"TO": "nats-kv"},
		"BRIDGE_ROUTE_R_TO: it is kafka, whose settings are":        {"TO": "kafka"},
		"BRIDGE_ROUTE_R_FROM: it is missing":                        {"TO": "nats", "BRIDGE_SINKS": "stdout"},
		`BRIDGE_ROUTE_R_FROM: "stdout" is not a feed`:               {"TO": "nats", "FROM": "stdout"},
		"BRIDGE_ROUTE_R_GROUPS: it has none of the groups":          {"TO": "nats", "STREAMS": "a", "GROUPS": "users"},
		"BRIDGE_ROUTE_R_STREAMS: it names no stream":                {"TO": "nats", "STREAMS": ","},
		"BRIDGE_ROUTE_R_WHERE: the expression is wrong at 1:10":     {"TO": "nats", "WHERE": "exact && acton == 'deleted'"},
		"is in the future":                                          {"TO": "nats", "START": "2099-01-01"},
		`BRIDGE_ROUTE_R_START: "soon" is not current`:               {"TO": "nats", "START": "soon"},
		`BRIDGE_ROUTE_R_FORMAT: "xml" is not one of`:                {"TO": "https://h/hunter2", "FORMAT": "xml"},
		"BRIDGE_ROUTE_R_SECRET: secret 1 must be whsec_":            {"TO": "https://h", "SECRET": "hunter2", "START": "soon"},
		"BRIDGE_ROUTE_R_SECRET_FILE: cannot read the file":          {"TO": "https://h", "SECRET_FILE": "hunter2"},
		`BRIDGE_ROUTE_R_NATS_STREAM: "IGGY_METADATA" overlaps`:      {"TO": "https://h", "NATS_STREAM": "IGGY_METADATA"},
		`BRIDGE_ROUTE_R_NATS_SUBJECT_PREFIX: "iggy" overlaps`:       {"TO": "nats", "NATS_SUBJECT_PREFIX": "iggy"},
		`BRIDGE_ROUTE_S_KAFKA_TOPIC: "iggy.route.s" overlaps the t`: {"BRIDGE_KAFKA_BROKERS": "k", "TO": "kafka", "KAFKA_TOPIC": "iggy.route.s", "BRIDGE_ROUTES": "r,s", "BRIDGE_ROUTE_S_TO": "kafka"},
	} {
		got := fmt.Sprint(readWith(t, withRoute(given), needs{}).reader.Err())
		if variable, _, _ := strings.Cut(want, ":"); strings.Count(got, variable+":") != 1 || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%v: want one line with %q and no secret, got: %s", given, want, got)
		}
	}
}

type countingSink struct{ events atomic.Int64 }

func (s *countingSink) Publish(_ context.Context, messages []connector.Message) error {
	s.events.Add(int64(len(messages)))
	return nil
}

func TestARouteToAUsersOwnSinkKeepsItsCheckpointInTheBroker(t *testing.T) {
	sim, _ := testbed.Iggy(t, iggytest.Options{})
	server, sink := testbed.NATS(t), new(countingSink)
	readWith(t, withRoute(env{
		"TO": "count", "BRIDGE_IGGY_URL": sim.URLs()[0], "BRIDGE_IGGY_TOKEN": iggytest.Token, "BRIDGE_NATS_URL": server.URL(),
		"BRIDGE_HTTP_ADDR": "off", "BRIDGE_LOG_LEVEL": "error", "BRIDGE_STATE_DIR": os.DevNull,
	}), needs{})
	program := Program{Kinds: append([]Kind{NewKind("count", func(struct{}, Instance) (connector.Sink, error) { return sink, nil })}, builtIn...)}
	for _, want := range []int64{2, 3} { // root and synced, and after a restart only the new stream
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		var err error
		running.Go(func() { err = program.run(ctx) })
		testbed.Eventually(t, "the sink has its events", func() bool { return sink.events.Load() >= want })
		stop()
		running.Wait()
		if err != nil || sink.events.Load() != want {
			t.Fatalf("got %d events, want %d: %v", sink.events.Load(), want, err)
		}
		sim.CreateStream(fmt.Sprint(want))
	}
}
