package app

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"iggybridge/connector"
)

func TestASelectionThatCannotWorkIsNamedOnce(t *testing.T) {
	for _, c := range []struct {
		given env
		want  string
	}{
		{env{"STREAM": "a"}, `"BRIDGE_ROUTE_R_STREAM" is not a setting of the route r: the nearest name is BRIDGE_ROUTE_R_STREAMS`},
		{env{"STREAM": ""}, "the nearest name is BRIDGE_ROUTE_R_STREAMS"},
		{env{"BRIDGE_ROUTE_r_where": "exact"}, "the nearest name is BRIDGE_ROUTE_R_WHERE"},
		{env{"BRIDGE_ROUTES": "r,r_b", "B_TO": "nats", "B_WHER": "exact"}, "of the route r_b: the nearest name is BRIDGE_ROUTE_R_B_WHERE"},
		{env{"STREAMS": ""}, "BRIDGE_ROUTE_R_STREAMS: it names no stream"},
		{env{"STREAMS": `" , "`}, "BRIDGE_ROUTE_R_STREAMS: it names no stream"},
		{env{"WHERE": ""}, "BRIDGE_ROUTE_R_WHERE: it is empty"},
		{env{"WHERE": "' '\r"}, "BRIDGE_ROUTE_R_WHERE: it is empty"},
		{env{"WHERE": ","}, "BRIDGE_ROUTE_R_WHERE: the expression is wrong"},
		{env{"BRIDGE_GROUPS": "resource", "GROUPS": "topics,sessions"}, "BRIDGE_ROUTE_R_GROUPS: the feed does not carry sessions"},
		{env{"BRIDGE_GROUPS": "resource", "GROUPS": "activity"}, "BRIDGE_ROUTE_R_GROUPS: the feed does not carry activity"},
		{env{"BRIDGE_GROUPS": "topics", "GROUPS": "resource,users"}, "BRIDGE_ROUTE_R_GROUPS: the feed does not carry users"},
		{env{"BRIDGE_GROUPS": "topcs", "GROUPS": "topics"}, "BRIDGE_GROUPS: "},
		{env{"BRIDGE_GROUPS": "users", "STREAMS": "a"}, "BRIDGE_ROUTE_R_STREAMS: it leaves only streams,"},
		{env{"BRIDGE_GROUPS": "topics", "WHERE": `actor.username != "ci"`}, "the feed does not carry users"},
		{env{"GROUPS": "topics", "WHERE": `group == "streams"`}, "the chosen groups leave out streams"},
		{env{"GROUPS": "topics", "WHERE": `kind == "user_created"`}, "the chosen groups leave out users"},
		{env{"STREAMS": "a", "WHERE": `granted.exists(g, g.permission == "read_stream")`}, "a choice of streams leaves out users"},
	} {
		r := readWith(t, withRoute(c.given.With(env{"TO": "nats"})), needs{}).reader
		got := fmt.Sprint(r.Err())
		if !strings.Contains(got, c.want) || strings.Contains(got, "\n") || len(r.Unknowns()) > 0 {
			t.Errorf("%v: want one line with %q, got: %s %v", c.given, c.want, got, r.Unknowns())
		}
	}
}

func TestASoundSelectionIsAccepted(t *testing.T) {
	sound := []env{
		{"BRIDGE_ROUTES": "r,r_b", "B_TO": "nats", "B_STREAMS": "a"},
		{"BRIDGE_ROUTE_UNLISTED_STREAM": "a"},
		{"GROUPS": "", "START": ""},
		{"BRIDGE_GROUPS": "topics", "GROUPS": "resource"},
		{"BRIDGE_GROUPS": "topics", "GROUPS": "streams"},
		{"BRIDGE_GROUPS": "sessions", "GROUPS": "activity,users"},
		{"BRIDGE_GROUPS": "resource", "WHERE": `group != "sessions"`},
		{"BRIDGE_GROUPS": "topics", "BRIDGE_SINKS": "stdout", "FROM": "nats", "GROUPS": "users"},
		{"GROUPS": "topics", "WHERE": `kind == "stream_deleted" && actor.username != "ci"`},
		{"GROUPS": "streams", "WHERE": "removed.topics > 0"},
	}
	for _, given := range sound {
		if err := readWith(t, withRoute(given.With(env{"TO": "nats"})), needs{}).reader.Err(); err != nil {
			t.Errorf("%v: %v", given, err)
		}
	}
}

func TestEveryRouteOfTheManualIsAccepted(t *testing.T) {
	manual := read(t, "docs/alert.md") + read(t, "docs/team-feed.md")
	recipes := regexp.MustCompile(`(?m)^export BRIDGE_ROUTES=.*\n(export .*\n)+`).FindAllString(manual, -1)
	if len(recipes) == 0 {
		t.Fatal("there are none")
	}
	for _, recipe := range recipes {
		given := minimal.With(env{"BRIDGE_KAFKA_BROKERS": "k"})
		for _, line := range regexp.MustCompile(`(?m)^export (BRIDGE_ROUTE\w+)='?(.*?)'?$`).FindAllStringSubmatch(recipe, -1) {
			given[line[1]] = line[2]
		}
		loadDeployed(t, given)
	}
}

func TestAnOwnSinksVariablesAreNotARoutes(t *testing.T) {
	type own struct{ Path string }
	kind := NewKind("route-r", func(own, Instance) (connector.Sink, error) { return new(countingSink), nil })
	readWith(t, withRoute(env{"TO": "route-r", "PATH": "p"}), needs{})
	s := Program{Kinds: append([]Kind{kind}, builtIn...)}.read(needs{})
	defer s.close()
	if err := s.reader.Err(); err != nil {
		t.Error(err)
	}
}

func TestAVariableOfARouteThatIsNotListedNamesTheList(t *testing.T) {
	unknowns := readWith(t, minimal.With(env{"BRIDGE_ROUTE_ALERTS_TO": "nats"}), needs{}).unknowns()
	if len(unknowns) != 1 || !strings.Contains(unknowns[0].String(), "BRIDGE_ROUTES does not list") {
		t.Errorf("got %v", unknowns)
	}
}
