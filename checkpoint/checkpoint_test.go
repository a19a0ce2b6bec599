package checkpoint

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
)

// full sets every field, and version1 is how format version 1 writes it. Neither may change.
var full = Checkpoint{
	Source: "/iggy",
	Progress: progress.Progress{
		Groups: iggy.Streams | iggy.Users | iggy.Sessions,
		Position: progress.Position{
			LogID: "00112233445566778899aabbccddeeff", Scope: progress.Rescue,
			Cursor: "mc1_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA",
			SkipTo: progress.Mark{Op: 9007199254740995, Ordinal: 1, Checksum: "aa"}, Resource: progress.Mark{Op: 5, Ordinal: 2, Checksum: "bb"},
			Done: 9007199254740994, Seen: 9007199254740995, Start: 3, Since: 17,
		},
		Feed:    progress.Feed{Epoch: "new", Seq: 8, Closed: true, PrevEpoch: "old", PrevSeq: 4},
		Rebuild: progress.Rebuild{Reason: event.Expired, Lost: iggy.Sessions, Last: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)},
	},
	Lease:   Lease{Holder: "host/abc", Duration: 10 * time.Second, Revision: 12},
	Receipt: Receipt{End: 30, CRC: 31},
}

const version1 = `{"version":1,"source":"/iggy","groups":"streams,users,sessions",` +
	`"position":{"log_id":"00112233445566778899aabbccddeeff","scope":"rescue","cursor":"mc1_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA",` +
	`"skip_to":{"op":9007199254740995,"ordinal":1,"checksum":"aa"},"resource":{"op":5,"ordinal":2,"checksum":"bb"},"done":9007199254740994,"seen":9007199254740995,"start":3,"since":17},` +
	`"feed":{"epoch":"new","seq":8,"closed":true,"prev_epoch":"old","prev_seq":4},"rebuild":{"reason":"expired","lost":"sessions","last":"2026-01-02T03:04:05Z"},` +
	`"lease":{"holder":"host/abc","duration_ns":10000000000,"revision":12},"receipt":{"end":30,"crc":31}}`

func TestVersion1OpensWhole(t *testing.T) {
	if got, err := Decode([]byte(version1)); got != full {
		t.Errorf("got %+v, %v; want %+v", got, err, full)
	}
	if got := string(full.Encode()); got != version1 {
		t.Errorf("the format changed, so it needs a new version: %s", got)
	}
}

// fullRoute and version2 are the same for a route.
var fullRoute = Checkpoint{
	Source: "/iggy",
	Progress: progress.Progress{
		Feed: progress.Feed{Epoch: "new", Seq: 8, PrevEpoch: "old", PrevSeq: 4},
		Route: progress.Route{
			Streams: "a*,b", Groups: iggy.Streams | iggy.Topics, Latest: true,
			Base: progress.Location{Offset: 3, ID: "BASE"}, At: progress.Location{Offset: 70, ID: "AT"},
			Done: 2, Partial: true, Listing: "LIST", Resync: event.DestinationLost, LogID: "0f", Op: 9007199254740995, Time: 17,
		},
	},
	Lease:   Lease{Holder: "host/abc", Duration: 10 * time.Second, Revision: 12},
	Receipt: Receipt{End: 30, CRC: 31},
}

const version2 = `{"version":2,"source":"/iggy","route":{"streams":"a*,b","groups":"streams,topics","latest":true,` +
	`"base":{"offset":3,"id":"BASE"},"at":{"offset":70,"id":"AT"},"done":2,"partial":true,"listing":"LIST","resync":"destination_lost",` +
	`"log_id":"0f","op":9007199254740995,"time":17},"feed":{"epoch":"new","seq":8,"prev_epoch":"old","prev_seq":4},` +
	`"lease":{"holder":"host/abc","duration_ns":10000000000,"revision":12},"receipt":{"end":30,"crc":31}}`

func TestTheCheckpointOfARouteOpensWhole(t *testing.T) {
	if got, err := Decode([]byte(version2)); got != fullRoute {
		t.Errorf("got %+v, %v; want %+v", got, err, fullRoute)
	}
	if got := string(fullRoute.Encode()); got != version2 {
		t.Errorf("the format changed, so it needs a new version: %s", got)
	}
}

var unreadable = map[string]string{
	strings.Replace(version2, `"version":2`, `"version":3`, 1):        "newer",
	strings.Replace(version2, `"version":2`, `"version":1`, 1):        "damaged",
	strings.Replace(version2, `"base"`, `"other"`, 1):                 "damaged",
	strings.Replace(version2, `"streams,topics"`, `""`, 1):            "damaged",
	strings.Replace(version2, `"at":{"offset":70,"id":"AT"},`, ``, 1): "damaged",

	"":                         "damaged",
	"{}":                       "damaged",
	"null":                     "damaged",
	version1[:len(version1)/2]: "damaged",
	strings.Replace(version1, "mc1_", "mc9_", 1):      "damaged",
	strings.Replace(version1, "rescue", "other", 1):   "damaged",
	strings.Replace(version1, "expired", "other", 1):  "damaged",
	strings.Replace(version1, "position", "other", 1): "damaged",
	strings.Replace(version1, `"feed"`, `"other"`, 1): "damaged",
	`{"version":2,"position":[]}`:                     "newer",
}

func TestAnUnreadableFileIsNeverAFreshStart(t *testing.T) {
	file := open(t, t.TempDir()).File("sink")
	for text, want := range unreadable {
		if err := os.WriteFile(file.path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := file.Load(); !errors.Is(err, ErrUnreadable) || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "sink.json") {
			t.Errorf("%q gave %v, want an error that names the file and says %q", text, err, want)
		}
	}
}

func open(t *testing.T, path string) *Folder {
	t.Helper()
	folder, err := OpenFolder(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = folder.Close() })
	return folder
}

func TestAFailedSaveKeepsTheOldCheckpoint(t *testing.T) {
	file := open(t, filepath.Join(t.TempDir(), "new", "folder")).File("sink")
	if got, err := file.Load(); got.Exists() || err != nil {
		t.Fatalf("an empty folder gave %+v, %v", got, err)
	}
	if err := errors.Join(file.Save(full), os.Mkdir(file.path+".next", 0o700)); err != nil {
		t.Fatal(err)
	}
	if err := file.Save(Checkpoint{}); err == nil || !strings.Contains(err.Error(), "writable") {
		t.Errorf("got %v, want an error that names the cure", err)
	}
	if got, err := file.Load(); got != full {
		t.Errorf("got %+v, %v; want the old checkpoint", got, err)
	}
}

func TestAFolderAdmitsOneOwner(t *testing.T) {
	path := t.TempDir()
	first := open(t, path)
	if _, err := OpenFolder(path); err == nil || !strings.Contains(err.Error(), "locked") {
		t.Errorf("got %v, want a refusal", err)
	}
	_ = first.Close()
	open(t, path)
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(version1))
	for text := range unreadable {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		c, err := Decode(text)
		if err != nil {
			if !errors.Is(err, ErrUnreadable) {
				t.Errorf("%v does not match ErrUnreadable", err)
			}
			return
		}
		if again, err := Decode(c.Encode()); !c.Exists() || err != nil || string(again.Encode()) != string(c.Encode()) {
			t.Errorf("%+v came back as %+v, %v", c, again, err)
		}
	})
}
