package e2e

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

var recordAs = flag.String("record", "", "write what this version stores to a new folder of this name under testdata")

func TestWhatEveryReleaseStoredIsResumed(t *testing.T) {
	t.Parallel()
	for _, release := range archiveFolders(t, "version*", *recordAs) {
		for _, mode := range []string{"broker", "file"} {
			t.Run(filepath.Base(release)+"/"+mode, func(t *testing.T) {
				on(t, bothBrokers, func(t *testing.T, b broker) {
					events, _ := b.sinks()
					resume(t, b, mode, filepath.Join(release, events+"-"+mode+".json"))
				})
			})
		}
	}
}

// archiveFolders returns those under testdata that match a pattern or, while one is recorded, only that new one.
func archiveFolders(t *testing.T, pattern, recording string) []string {
	if recording != "" {
		folder := filepath.Join("testdata", recording)
		must(t, os.MkdirAll(folder, 0o750))
		return []string{folder}
	}
	folders, err := filepath.Glob(filepath.Join("testdata", pattern))
	must(t, err)
	if len(folders) == 0 {
		t.Fatal("there is nothing to resume")
	}
	return folders
}

func resume(t *testing.T, b broker, mode, path string) {
	sim, err := iggytest.Start(iggytest.Options{BareOptions: true})
	must(t, err)
	t.Cleanup(sim.Close)

	events, keys := b.sinks()
	folder := t.TempDir()
	s := &site{t, sim, b.env().With(testbed.Env{
		"BRIDGE_IGGY_URL": sim.URLs()[0], "BRIDGE_IGGY_TOKEN": iggytest.Token, "BRIDGE_REBUILD_INTERVAL": "0",
		"BRIDGE_SINKS": events + "," + keys, "BRIDGE_CHECKPOINT": mode, "BRIDGE_STATE_DIR": folder,
	})}
	r := &rig{site: s, feed: &feed{Reader: b.readEvents()}}
	if *recordAs != "" {
		record(r, b, folder, path)
		return
	}

	var stored archive
	text, err := os.ReadFile(path)
	must(t, err)
	must(t, json.Unmarshal(text, &stored))
	b.(archivist).restore(stored)
	for name, content := range stored.Files {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	next := stored.continued(t, text)
	sim.Node(0).Intercept(next.server.intercept)
	held := state{b.readState()}
	running := r.start(nil)
	testbed.Eventually(t, "both sinks to have the next change", func() bool {
		return r.feed.reached(next.LogID, next.HeadOp) && held.reached(next.LogID, next.HeadOp)
	})
	running.stop()

	feed := r.feed.Values()
	last := placeOf(t, feed[len(feed)-1])
	if last.Epoch != next.after.Epoch || last.Seq != next.after.Seq+1 || len(feed) != last.Seq || !bytes.Equal(last.Data, next.record) {
		t.Errorf("the last of %d events is %s, want the archived epoch with one more change", len(feed), feed[len(feed)-1])
	}
	if got := entities(held.Messages()); !maps.EqualFunc(got, next.items, bytes.Equal) {
		t.Errorf("the state sink holds %s, want %s", got, next.items)
	}
	for _, m := range held.Messages() {
		if key := keyOf(m); m.Headers[archivedHeader] == "" && key != "streams/1" && !strings.HasPrefix(key, "_") {
			t.Errorf("%s had not changed, and was written again", key)
		}
	}
}

type placedEvent struct {
	LogID, Epoch string
	Seq          int `json:",string"`
	Data         json.RawMessage
}

func placeOf(t *testing.T, event []byte) (e placedEvent) {
	must(t, json.Unmarshal(event, &e))
	return e
}

// A sequel is the server that an archive was recorded from, one change later.
type sequel struct {
	logEnds
	server replay
	after  placedEvent // the archive's last event
	record json.RawMessage
	items  map[string][]byte
}

// continued makes the server out of the archive itself, since the simulator's histories change from release to release.
func (a archive) continued(t *testing.T, text []byte) (s sequel) {
	var writes []testbed.Message
	for _, list := range a.messages() {
		for _, m := range *list {
			if value := []byte(m.Value); strings.HasPrefix(m.Value, `{"group":`) {
				writes = append(writes, testbed.Message{Subject: m.Key, Value: value})
			} else if isChange(m) {
				s.after = placeOf(t, value)
			}
		}
	}
	var last struct{ Op uint64 }
	must(t, json.Unmarshal(s.after.Data, &last))
	s.logEnds = logEnds{LogID: s.after.LogID, OldestOp: 1, HeadOp: last.Op + 1}
	stream := fmt.Sprintf(`"group":"streams","stream_id":1,"stream_created_op":%d,"created_at":1,"name":"new","options":{}`, s.HeadOp)
	s.record = fmt.Appendf(nil, `{"op":%d,"ordinal":0,"checksum":"%032x","timestamp":1,"kind":"stream_created",%s}`, s.HeadOp, 1, stream)
	s.items = entities(writes)
	s.items["streams/1"] = []byte("{" + stream + "}")

	var items []json.RawMessage
	for _, subject := range slices.Sorted(maps.Keys(s.items)) {
		items = append(items, s.items[subject])
	}
	archived, end := string(regexp.MustCompile(`mc1_[\w-]+`).Find(text)), "mc1_"+strings.Repeat("A", 59)
	s.server = replay{
		answers: map[string][]byte{archived: s.lastPage("changes", end, s.record), "current": s.lastPage("current", end, items...)},
		idle:    s.lastPage("changes", end),
	}
	return s
}

// archivedHeader tells a restored key from one that the bridge wrote.
const archivedHeader = "Archived"

func record(r *rig, b broker, folder, path string) {
	r.sim.CreateTopic(r.sim.CreateStream("kept"), "orders", 2)
	running := r.start(nil)
	r.verify("initial")
	r.sim.CreateUser("archived")
	state{b.readState()}.verify(r.t, r.sim)
	r.verify("initial")
	r.awaitCommitted(running)
	running.stop()

	stored := archive{Files: map[string]string{}}
	b.(archivist).archive(&stored)
	files, _ := filepath.Glob(filepath.Join(folder, "*.json"))
	for _, file := range files {
		content, err := os.ReadFile(file)
		must(r.t, err)
		stored.Files[filepath.Base(file)] = string(content)
	}
	text, err := json.MarshalIndent(stored, "", " ")
	must(r.t, err)
	must(r.t, os.WriteFile(path, append(text, '\n'), 0o600))
}
