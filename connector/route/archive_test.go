package route_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/connector/entity"
	"iggybridge/connector/route"
	"iggybridge/internal/test/memfeed"
)

// An archive is a feed that a release stored, and what that release's routes made of it.
// Its file is gzipped JSON.
type archive struct {
	// Feed has the events by offset. It begins with a whole snapshot, and ends with one and a change.
	Feed []json.RawMessage
	// Calm is how many of them come before the first loss, or anything else that two releases may read differently.
	Calm int
	// First and Final are the server's items in the feed's groups, by subject, at the feed's two ends.
	First, Final map[string]json.RawMessage
	Routes       []archivedRoute
}

// An archivedRoute is one unbroken run, with one event to a commit, over all of a feed but its last change.
type archivedRoute struct {
	Name string
	// Streams is one pattern, or empty for everything.
	Streams     string
	Latest      bool
	Events      []json.RawMessage
	Checkpoints []archivedCheckpoint
}

type archivedCheckpoint struct {
	Stored json.RawMessage
	// Sent is how many of the route's events came before it.
	Sent int
	// Offset is that of the last feed event that was taken up. InHand means that some of its events were still to come.
	Offset int
	InHand bool
}

// A checkpoint counts the events that its own release derives from the feed, and
// this version may derive others. Consumers must lose nothing all the same.
func TestEveryCheckpointOfEveryReleaseIsResumedWithNothingLost(t *testing.T) {
	if testing.Short() {
		t.Skip("it resumes over a thousand checkpoints")
	}
	t.Parallel()
	paths, err := filepath.Glob("testdata/routes*/*.json.gz")
	must(t, err)
	if len(paths) == 0 {
		t.Fatal("there is nothing to resume")
	}
	for _, path := range paths {
		release := filepath.Base(filepath.Dir(path))
		feed := strings.TrimSuffix(filepath.Base(path), ".json.gz")
		t.Run(release+"/"+feed, func(t *testing.T) {
			t.Parallel()
			a := readArchive(t, path)
			for _, old := range a.Routes {
				t.Run(old.Name, func(t *testing.T) { resumeEverywhere(t, a, old) })
			}
		})
	}
}

// resumeEverywhere reports each broken guarantee once, since one mistake breaks it from many checkpoints.
func resumeEverywhere(t *testing.T, a *archive, old archivedRoute) {
	feed := decodeEvents(t, a.Feed)
	sent := decodeEvents(t, old.Events)
	brokenFrom := map[string][]int{}
	firstBreach := map[string]string{}
	for i, from := range old.Checkpoints {
		r := resumption{
			archive: a,
			route:   old,
			from:    from,
			feed:    feed,
			earlier: sent[:from.Sent],
			later:   decodeEvents(t, resumeFrom(t, a, old, from)),
		}
		for _, g := range guarantees {
			err := g.check(&r)
			if err == nil {
				continue
			}
			if brokenFrom[g.name] == nil {
				firstBreach[g.name] = fmt.Sprintf("%v\ncheckpoint: %s\n%s", err, from.Stored, r.story())
			}
			brokenFrom[g.name] = append(brokenFrom[g.name], i)
		}
	}
	for _, g := range guarantees {
		if broken := brokenFrom[g.name]; broken != nil {
			t.Errorf("%q is broken from the checkpoints %v of %d. From the first: %s", g.name, broken, len(old.Checkpoints), firstBreach[g.name])
		}
	}
}

// resumeFrom returns what the present route sends from a checkpoint to the end of the feed.
func resumeFrom(t *testing.T, a *archive, old archivedRoute, from archivedCheckpoint) []json.RawMessage {
	feed := new(memfeed.Feed)
	for _, e := range a.Feed {
		feed.Append(e)
	}
	dest := &store{saved: from.Stored}
	finished := make(chan struct{})
	finish := sync.OnceFunc(func() { close(finished) })
	dest.stored = func(int) { // called with the store's lock held
		last := dest.history[len(dest.history)-1]
		if hasFinished(last.checkpoint, len(a.Feed)-1) {
			finish()
		}
	}
	_, stop := run(t, &route.Feed{Reader: feed}, dest, old.config())
	defer stop()
	select {
	case <-finished:
	case <-time.After(time.Minute):
		t.Fatalf("from %s the route sent %d events, and did not reach the end of the feed", from.Stored, len(dest.all()))
	}
	return rawMessages(dest.all())
}

// hasFinished reports whether a route owes nothing for the feed up to an offset.
func hasFinished(c checkpoint.Checkpoint, offset int) bool {
	at := c.Route
	reached := at.Placed() && at.At.Offset == int64(offset)
	owes := at.Partial || at.Listing != "" || at.Resync != ""
	return reached && !owes
}

func (r archivedRoute) config() route.Config {
	scope := entity.Scope{Streams: entity.ParseStreams(r.Streams)}
	return config(scope, route.Start{Latest: r.Latest, Earliest: !r.Latest})
}

func rawMessages(events [][]byte) (raw []json.RawMessage) {
	for _, e := range events {
		raw = append(raw, e)
	}
	return raw
}

func readArchive(t *testing.T, path string) *archive {
	packed, err := os.ReadFile(path)
	must(t, err)
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	a := new(archive)
	must(t, json.NewDecoder(unpacker).Decode(a))
	return a
}

func writeArchive(t *testing.T, path string, a *archive) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	encoder := json.NewEncoder(packer)
	encoder.SetEscapeHTML(false) // events are kept byte for byte
	must(t, encoder.Encode(a))
	must(t, packer.Close())
	must(t, os.WriteFile(path, packed.Bytes(), 0o600))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
