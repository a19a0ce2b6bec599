package entity_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/internal/base/rawjson"
	"iggybridge/internal/test/feedtest"
	"iggybridge/internal/test/promise"
)

func encode(events []*entity.Event) (bodies [][]byte) {
	place := progress.Feed{Epoch: "e"}
	for _, e := range events {
		envelope := e.Envelope(nil)
		place.Number(&envelope)
		bodies = append(bodies, envelope.Encode())
	}
	return bodies
}

func TestThePromiseHoldsThroughEveryMishapOfAFeed(t *testing.T) {
	if testing.Short() {
		t.Skip("it plays three long feeds")
	}
	for seed := range uint64(3) {
		bridge := feedtest.Eventful(t, seed)
		var feed []event.Event
		for _, body := range bridge.Events() {
			e, err := event.Decode(body)
			if err != nil {
				t.Fatal(err)
			}
			feed = append(feed, e)
		}
		for _, route := range []promise.Route{{}, {Streams: []string{"*a*", "*e*"}}, {Groups: []string{"topics", "consumer_group_members", "sessions"}}} {
			t.Run(fmt.Sprint(seed, route), func(t *testing.T) {
				groups, _ := iggy.ParseGroups(strings.Join(route.Groups, ","))
				scope := entity.Scope{Streams: route.Streams, Groups: groups}
				events := fold(entity.NewFold(scope), feed)
				if err := route.Check(encode(events), bridge.Iggy); err != nil {
					t.Fatal(err)
				}
				goesOnAlikeFromEachSnapshot(t, scope, feed)
				parsesBack(t, events)
			})
		}
	}
}

// goesOnAlikeFromEachSnapshot compares, up to the next one, with a fold that has read it all.
func goesOnAlikeFromEachSnapshot(t *testing.T, scope entity.Scope, feed []event.Event) {
	whole := entity.NewFold(scope)
	var late *entity.Fold
	began := 0
	for i, e := range feed {
		want := encode(fold(whole, feed[i:i+1]))
		if late != nil {
			if got := encode(fold(late, feed[i:i+1])); !slices.EqualFunc(got, want, rawjson.Equal) {
				t.Fatalf("feed event %d gives\n%s\nbut from the start\n%s", i, bytes.Join(got, []byte("\n")), bytes.Join(want, []byte("\n")))
			}
		}
		switch e.Kind() {
		case event.KindStarted:
			began = i
		case event.KindCompleted:
			late = entity.NewFold(scope)
			late.ShareItems()
			for _, e := range feed[began : i+1] {
				_ = late.Apply(e, nil)
			}
		}
	}
}

func parsesBack(t *testing.T, events []*entity.Event) {
	for _, e := range events {
		envelope := e.Envelope(nil)
		parsed, err := entity.Parse(envelope)
		if again := parsed.Envelope(nil); err != nil || !bytes.Equal(again.Encode(), envelope.Encode()) {
			t.Fatalf("%s is read as %s, %v", envelope.Data, again.Data, err)
		}
	}
}

func BenchmarkFold(b *testing.B) {
	s := newScript(b)
	s.Populate(10_000)
	s.snapshot(event.Initial, 0)
	s.Churn(20_000)
	s.publish()
	var bodies [][]byte
	for _, e := range s.events {
		bodies = append(bodies, e.Encode())
	}
	for name, emit := range map[string]func(*entity.Event) error{
		"silent":  nil,
		"encoded": func(e *entity.Event) error { envelope := e.Envelope(nil); envelope.Encode(); return nil },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				f := entity.NewFold(entity.Scope{})
				for _, body := range bodies {
					e, _ := event.Decode(body)
					_ = f.Apply(e, emit)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(bodies)), "ns/event")
		})
	}
}
