package e2e

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/promise"
	"iggybridge/internal/test/testbed"
)

var recordRoutesAs = flag.String("record-routes", "", "write what this version's routes store to a new folder of this name, such as routes2, under testdata")

// A routeArchive is a feed and what its routes stored, by their names, with every offset as it was.
type routeArchive struct {
	Broker map[string]archive
	File   string
}

func TestWhatEveryReleasesRoutesStoredIsResumed(t *testing.T) {
	t.Parallel()
	for _, release := range archiveFolders(t, "routes*", *recordRoutesAs) {
		t.Run(filepath.Base(release), func(t *testing.T) {
			on(t, bothBrokers, func(t *testing.T, b broker) {
				events, _ := b.sinks()
				resumeRoutes(t, b, filepath.Join(release, events+".json"))
			})
		})
	}
}

func resumeRoutes(t *testing.T, b broker, path string) {
	// The archives hold cursors into this history, so it must not change.
	sim, err := iggytest.Start(iggytest.Options{Seed: 1, BareOptions: true, Now: func() time.Time { return time.Unix(1_760_000_000, 0) }})
	must(t, err)
	t.Cleanup(sim.Close)
	sim.CreateTopic(sim.CreateStream("kept"), "orders", 2)
	folder := t.TempDir()
	s := &site{t, sim, b.env().With(testbed.Env{
		"BRIDGE_IGGY_URL": sim.URLs()[0], "BRIDGE_IGGY_TOKEN": iggytest.Token, "BRIDGE_REBUILD_INTERVAL": "0", "BRIDGE_STATE_DIR": folder,
	})}
	team, hook := s.withBrokerRoute(b, "team", testbed.Env{"STREAMS": "k*"}), s.withWebhookRoute(b, "hook", nil)
	s.withRoute(b, "printed", testbed.Env{"TO": "stdout"})
	file, names := filepath.Join(folder, "printed.json"), []string{"", "team", "hook"}
	caughtUp := func(running bridge) {
		for _, name := range []string{"team", "hook", "printed"} {
			running.awaitRoute(name, "to catch up", func(s connector.Status) bool { return routeIsReady(s) && s.Op == sim.HeadOp() })
		}
	}

	stored := routeArchive{Broker: map[string]archive{}}
	if *recordRoutesAs != "" {
		running := s.start(nil)
		caughtUp(running)
		sim.RenameTopic(0, 0, "archived")
		caughtUp(running)
		running.stop()
		for _, name := range names {
			stored.Broker[name] = archiveOfRoute(b, name)
		}
		content, err := os.ReadFile(file)
		stored.File = string(content)
		text, _ := json.MarshalIndent(stored, "", " ")
		must(t, errors.Join(err, os.WriteFile(path, append(text, '\n'), 0o600)))
		return
	}

	text, err := os.ReadFile(path)
	must(t, errors.Join(err, json.Unmarshal(text, &stored), os.WriteFile(file, []byte(stored.File), 0o600)))
	for _, name := range names {
		if k, ok := b.(*kafkaBroker); ok && name != "" {
			k.ofRoute(name).restore(stored.Broker[name])
		} else {
			b.(archivist).restore(stored.Broker[name])
		}
	}
	sim.RenameTopic(0, 0, "archived")
	sim.DeleteTopic(0, 0)
	running := s.start(nil)
	caughtUp(running)
	s.awaitPromise(promise.Route{Streams: []string{"k*"}}, team)
	wantRouteGaps(t, team)
	if posted := hook.received(); len(posted) != 2 {
		t.Fatalf("the webhook got %s, want only the delete and its cascade", posted)
	}
	testbed.Eventually(t, "the delete to be printed", func() bool { return strings.Count(running.Stdout(), "\n") >= 2 })
	for _, sent := range []string{string(hook.received()[1]), strings.Split(running.Stdout(), "\n")[1]} {
		testbed.MustHold(t, sent, `deleted topic \"archived\" of stream \"kept\"`)
	}
}

// archiveOfRoute takes the feed for the name "".
func archiveOfRoute(b broker, name string) (a archive) {
	if k, ok := b.(*kafkaBroker); ok {
		if name != "" {
			k = k.ofRoute(name)
		}
		k.archive(&a)
		return a
	}
	n, streamName := b.(*natsBroker), natsStream
	if name != "" {
		streamName = "IGGY_ROUTE_" + strings.ToUpper(name)
	}
	stream, err := n.JetStream().Stream(n.t.Context(), streamName)
	must(n.t, err)
	archived := archivedStream{Config: stream.CachedInfo().Config}
	archived.Config.Metadata = nil // the server's own
	for seq := range stream.CachedInfo().State.LastSeq {
		// An earlier checkpoint keeps its sequence as an empty one, which the last rolls up again.
		kept := archivedMessage{Key: "_iggybridge." + streamName + ".checkpoint"}
		if m, err := stream.GetMsg(n.t.Context(), seq+1); !errors.Is(err, jetstream.ErrMsgNotFound) {
			must(n.t, err)
			kept = archivedMessage{Key: m.Subject, Value: string(m.Data), Headers: map[string]string{}}
			for header := range m.Header {
				kept.Headers[header] = m.Header.Get(header)
			}
		}
		archived.Messages = append(archived.Messages, kept)
	}
	return archive{Streams: []archivedStream{archived}}
}
