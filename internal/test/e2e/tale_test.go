package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// A tale is an entity event or a notice, as a consumer reads it.
type tale struct {
	Type, Subject string
	Data          struct {
		Group, Action, Cause, Kind, Summary, Reason string
		Exact, Resync                               bool
		Actor                                       struct{ Username string }
		Names                                       map[string]string
		Granted, Revoked                            []taleGrant
		Lost, Omitted                               []string
		After, Record, Changes                      json.RawMessage
	}
	body []byte
}

type taleGrant struct{ Permission, Stream, Topic string }

func readTale(t *testing.T, body []byte) tale {
	t.Helper()
	e := tale{body: body}
	must(t, json.Unmarshal(body, &e))
	return e
}

func readTales(t *testing.T, bodies [][]byte) (all tales) {
	t.Helper()
	for _, body := range bodies {
		all = append(all, readTale(t, body))
	}
	return all
}

// tail returns the end of its type, such as "topics.created" or "gap".
func (e tale) tail() string { return strings.TrimPrefix(e.Type, "iggy.entity.") }

type tales []tale

func (all tales) where(keep func(tale) bool) (kept tales) {
	for _, e := range all {
		if keep(e) {
			kept = append(kept, e)
		}
	}
	return kept
}

func (all tales) ofType(tail string) tales {
	return all.where(func(e tale) bool { return e.tail() == tail })
}

func (all tales) ofKind(kind string) tales {
	return all.where(func(e tale) bool { return e.Data.Cause == "record" && e.Data.Kind == kind })
}

// news leaves out a route's start, synced, and the streams that only mark a place.
func (all tales) news() tales {
	return all.where(func(e tale) bool {
		isFence := strings.HasPrefix(e.Data.Names["stream"], fencePrefix)
		return e.Data.Cause != "initial" && e.tail() != "synced" && !isFence
	})
}

func (all tales) String() string {
	var lines strings.Builder
	for _, e := range all {
		lines.WriteString("\n\t" + e.tail() + ": " + e.Data.Summary)
	}
	return lines.String()
}

// only returns the one event that there must be.
func (all tales) only(t *testing.T, teller string) tale {
	t.Helper()
	if len(all) != 1 {
		t.Fatalf("%s has %d such events, want 1:%s", teller, len(all), all)
	}
	return all[0]
}

// wantTypes demands events with exactly these ends of their types, in this order.
func (all tales) wantTypes(t *testing.T, teller string, tails ...string) {
	t.Helper()
	if !slices.EqualFunc(all, tails, func(e tale, tail string) bool { return e.tail() == tail }) {
		t.Errorf("%s should tell %v, and tells:%s", teller, tails, all)
	}
}
