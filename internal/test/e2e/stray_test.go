package e2e

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/twmb/franz-go/pkg/kgo"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/feedtest"
	"iggybridge/internal/test/testbed"
)

// A publisher stores an event in the feed as any other client of the broker could.
type publisher interface{ publish(event []byte) }

const cloudEventsJSON = "application/cloudevents+json"

func (n *natsBroker) publish(event []byte) {
	tail := strings.TrimPrefix(strings.TrimPrefix(open(event).Type, "iggy."), "metadata.")
	message := &nats.Msg{Subject: "iggy.metadata." + tail, Header: nats.Header{"content-type": {cloudEventsJSON}}, Data: event}
	_, err := n.JetStream().PublishMsg(n.t.Context(), message)
	must(n.t, err)
}

func (k *kafkaBroker) publish(event []byte) {
	headers := []kgo.RecordHeader{{Key: "content-type", Value: []byte(cloudEventsJSON)}}
	record := &kgo.Record{Topic: k.topic, Key: []byte(open(event).Type), Value: event, Headers: headers}
	must(k.t, k.Client().ProduceSync(k.t.Context(), record).FirstErr())
}

// firstWith returns the first of the events that holds a text.
func firstWith(t *testing.T, events [][]byte, text string) [][]byte {
	t.Helper()
	i := slices.IndexFunc(events, func(event []byte) bool { return bytes.Contains(event, []byte(text)) })
	if i < 0 {
		t.Fatalf("no event holds %s", text)
	}
	return events[i : i+1]
}

// otherSourcesRename comes from another cluster's bridge, where the same id is another stream.
func otherSourcesRename(t *testing.T) [][]byte {
	staging := feedtest.New(t, iggytest.Options{Seed: 1})
	staging.Config.Source = "/iggy/staging"
	stream := staging.Iggy.CreateStream("staged")
	staging.Start()
	staging.Settle()
	staging.Iggy.RenameStream(stream, "foreign")
	staging.Settle()
	staging.Stop()
	return firstWith(t, staging.Events(), "stream_updated")
}

// strays pick what lands in a feed that has two snapshots, with renames of one stream after each.
var strays = map[string]func(t *testing.T, feed, route [][]byte) [][]byte{
	"a change of an old epoch": func(t *testing.T, feed, _ [][]byte) [][]byte { return firstWith(t, feed, `"name":"second"`) },
	"a change of this epoch":   func(t *testing.T, feed, _ [][]byte) [][]byte { return firstWith(t, feed, `"name":"third"`) },
	"an old item":              func(t *testing.T, feed, _ [][]byte) [][]byte { return firstWith(t, feed, "item.streams") },
	"an old start marker":      func(t *testing.T, feed, _ [][]byte) [][]byte { return firstWith(t, feed, typeStarted) },
	"a whole old snapshot": func(_ *testing.T, feed, _ [][]byte) [][]byte {
		end := slices.IndexFunc(feed, func(event []byte) bool { return open(event).Type == typeCompleted })
		return feed[:end+1]
	},
	"a route's event":        func(t *testing.T, _, route [][]byte) [][]byte { return firstWith(t, route, "streams.updated") },
	"another source's event": func(t *testing.T, _, _ [][]byte) [][]byte { return otherSourcesRename(t) },
}

func TestRepeatedAndForeignEventsInTheFeedAreIgnored(t *testing.T) {
	t.Parallel()
	for name, pick := range strays {
		t.Run(name, func(t *testing.T) {
			on(t, bothBrokers, func(t *testing.T, b broker) {
				r := newRenaming(t, b)
				r.renameTo("second")
				r.snapshot()
				r.renameTo("third")
				r.renameTo("fourth")
				stray := pick(t, r.feed.Values(), r.all.read())
				publish := func() {
					for _, event := range stray {
						b.(publisher).publish(event)
					}
				}

				publish()
				r.wantOnlyRenames("as the last message")
				r.renameTo("fifth")
				r.wantOnlyRenames("in the middle")

				publish()
				r.running.stop()
				publish() // after the last checkpoint too, which a bridge stores as it stops
				r.running = r.start(nil)
				r.running.awaitRoute("all", "to be ready", routeIsReady)
				r.renameTo("sixth")
				r.catchUp(r.all)
				r.wantOnlyRenames("after a restart")
			})
		})
	}
}

// A renaming is a scene in which nothing happens but that one stream is renamed.
type renaming struct {
	*scene
	all    *sceneRoute
	stream uint32
	// names are those that it was renamed to.
	names []string
}

func newRenaming(t *testing.T, b broker) *renaming {
	r := &renaming{scene: newScene(t, b)}
	r.stream = r.sim.CreateStream("first")
	r.all = r.route("all", nil)
	r.open()
	r.awaitSnapshots(1)
	return r
}

func (r *renaming) renameTo(name string) {
	r.t.Helper()
	r.names = append(r.names, name)
	r.sim.RenameStream(r.stream, name)
	r.all.awaitStream(name)
	testbed.Eventually(r.t, "the feed to hold the name "+name, func() bool {
		return slices.ContainsFunc(r.feed.Values(), func(event []byte) bool { return bytes.Contains(event, []byte(`"name":"`+name+`"`)) })
	})
}

func (r *renaming) wantOnlyRenames(when string) {
	r.t.Helper()
	isRenameTo := func(e tale, name string) bool {
		return e.Data.Kind == "stream_updated" && e.Data.Exact && e.Data.Names["stream"] == name
	}
	for teller, told := range r.tellers(r.all) {
		if !slices.EqualFunc(told, r.names, isRenameTo) {
			r.t.Errorf("%s: %s should tell of exact renames to %q, and tells:%s", when, teller, r.names, told)
		}
	}
	present := r.names[len(r.names)-1]
	if shown := r.ask("show"); !strings.Contains(shown, `"`+present+`"`) {
		r.t.Errorf("%s: show lacks the stream %q:\n%s", when, present, shown)
	}
}
