package inspect

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/feedtest"
)

func TestVerifyFindsWhatIsWrongWithARoute(t *testing.T) {
	t.Parallel()
	b := feedtest.New(t, iggytest.Options{})
	b.Iggy.CreateStream("theirs")
	b.Iggy.CreateTopic(b.Iggy.CreateStream("ours"), "first", 1)
	b.Start()
	b.Settle()
	b.Iggy.RenameTopic(1, 0, "second")
	b.Iggy.RenameTopic(1, 0, "third")
	b.Settle()

	scope := entity.Scope{Streams: []string{"ours"}}
	sent, saved := routeOf(b.Events(), scope)
	altered := func(i int, from, to string) [][]byte {
		events := slices.Clone(sent)
		events[i] = bytes.ReplaceAll(events[i], []byte(from), []byte(to))
		return events
	}
	last := len(sent) - 1
	for _, c := range []struct {
		events [][]byte
		behind uint64
		want   string
	}{
		{sent, 0, "equal to the server at op 6: 3 entities"},
		{sent[last:], 0, "equal to the server at op 6: 1 entities"},
		{sent, 1, "stale"},
		{sent[:last], 0, "gap: the destination lacks event 6"},
		{slices.Delete(slices.Clone(sent), 3, 4), 0, "gap: events are missing"},
		{altered(last, "third", "other"), 0, "different streams/1/topics/0"},
		{altered(last-1, "second", "other"), 0, "broken chain"},
		{altered(0, `"subject":"streams/1"`, `"subject":"streams/0"`), 0, "missing streams/1"},
		{append([][]byte{b.Events()[0]}, sent...), 0, "foreign message"},
	} {
		at := saved
		at.Route.Op -= c.behind
		wantVerdictOfRoute(t, b, Route{Scope: scope}, c.events, at, c.want)
	}
}

func TestARouteThatEndsInsideAnOpIsStale(t *testing.T) {
	t.Parallel()
	b := feedtest.New(t, iggytest.Options{})
	ada := b.Iggy.CreateUser("ada")
	b.Iggy.As(ada).CreateToken("ci", time.Time{})
	b.Start()
	b.Settle()
	b.Iggy.SetActive(ada, false) // which deletes the token too
	b.Settle()

	feed := b.Events()
	for _, filtered := range []bool{false, true} {
		sent, saved := routeOf(feed[:len(feed)-1], entity.Scope{})
		wantVerdictOfRoute(t, b, Route{Filtered: filtered}, sent, saved, "stale")
		sent, saved = routeOf(feed, entity.Scope{})
		wantVerdictOfRoute(t, b, Route{Filtered: filtered}, sent, saved, "equal")
	}
}

// routeOf returns the events and the checkpoint of a route that has read a feed.
func routeOf(feed [][]byte, scope entity.Scope) (sent [][]byte, saved checkpoint.Checkpoint) {
	fold := entity.NewFold(scope)
	for _, body := range feed {
		e, _ := event.Decode(body)
		_ = fold.Apply(e, func(e *entity.Event) error {
			envelope := e.Envelope(nil)
			saved.Feed.Number(&envelope)
			sent = append(sent, envelope.Encode())
			return nil
		})
		saved.Route = progress.Route{Base: progress.Location{ID: "base"}, At: progress.Location{ID: e.ID}, LogID: fold.LogID(), Op: fold.Op()}
	}
	return sent, saved
}

func wantVerdictOfRoute(t *testing.T, b *feedtest.Bridge, route Route, sent [][]byte, saved checkpoint.Checkpoint, want string) {
	t.Helper()
	route.Checkpoint = func(context.Context) (checkpoint.Checkpoint, error) { return saved, nil }
	route.Scan = func(_ context.Context, _ bool, visit func(connector.Message) error) error {
		for _, body := range sent {
			_ = visit(connector.Message{Body: body})
		}
		return nil
	}
	var out strings.Builder
	differences, err := verifier{b.Source(), iggy.Known, route.check, time.Millisecond}.run(t.Context(), &out)
	if err != nil || !strings.Contains(out.String(), want) || (differences == 0) != strings.HasPrefix(want, "equal") {
		t.Errorf("want %q, got %d differences, %v:\n%s", want, differences, err, &out)
	}
}
