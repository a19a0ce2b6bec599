package source

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers is the table in docs/architecture.md. A folder belongs to the longest entry that it lies in.
var layers = [][]string{
	{"internal/base"},
	{"connector/iggy", "connector/event", "connector/mirror", "connector/signature"},
	{"checkpoint"},
	{"connector"},
	{"connector/entity", "connector/consumer"},
	{"connector/iggy/client"},
	{"connector/feed"},
	{"connector/internal"},
	{"connector/pipeline", "connector/route"},
	{"sinks", "connector/consumer/consumertest"},
	{"internal"},
	{"cmd", "docs", "deploy"},
}

func isWithin(folder, parent string) bool {
	return folder == parent || strings.HasPrefix(folder, parent+"/")
}

func layerOf(folder string) (layer int) {
	longest := ""
	for i, entries := range layers {
		for _, entry := range entries {
			if isWithin(folder, entry) && len(entry) > len(longest) {
				layer, longest = i, entry
			}
		}
	}
	return layer
}

// forbidden lists imports that the layers alone would allow.
var forbidden = []struct{ from, to, why string }{
	{"internal/base", "internal/base", "a helper imports nothing of ours"},
	{"connector/route", "connector/pipeline", "the two producers are peers"},
	{"connector/pipeline", "connector/route", "the two producers are peers"},
	{"sinks", "connector/pipeline", "a sink knows only the contract"},
	{"sinks", "connector/route", "a sink knows only the contract"},
	{"internal/history", "internal/settings", "a question is no setting"},
	{"internal/settings", "sinks", "it only reads variables"},
	{"internal/settings", "connector", "it only reads variables"},
}

func TestAPackageImportsOnlyThoseAboveIt(t *testing.T) {
	for _, f := range sourceFiles(t) {
		for _, spec := range f.syntax.Imports {
			imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "iggybridge/")
			if !ours {
				continue
			}
			if layerOf(imported) > layerOf(f.folder) {
				t.Errorf("%s imports %s, which lies below it", f.lines.Position(spec.Pos()), imported)
			}
			runsTheEngine := f.folder == "sinks/sinktest"
			for _, rule := range forbidden {
				if isWithin(f.folder, rule.from) && isWithin(imported, rule.to) && !runsTheEngine {
					t.Errorf("%s imports %s, but %s", f.lines.Position(spec.Pos()), imported, rule.why)
				}
			}
		}
	}
}

func TestTheConsumerLibraryLinksNoClient(t *testing.T) {
	list, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "iggybridge/connector/consumer").Output()
	if err != nil {
		t.Fatal(err)
	}
	linked := strings.Fields(string(list))
	if !slices.Contains(linked, "iggybridge/connector/entity") || slices.Contains(linked, "net") {
		t.Errorf("it should have the fold, and no network: %q", linked)
	}
}
