// Package vectors loads what Apache Iggy's makers wrote, and what a real server answered, for tests.
// The files are not part of the project, and a test that asks for one is skipped without its variable:
//
//	IGGY_VECTORS  Iggy's own samples: the JSON parts of its metadata_changes.json fixture
//	IGGY_ACCESS   what a real server allowed for each permission flag
package vectors

import (
	"encoding/json"
	"os"
	"testing"
)

// A Vector is one sample. Its section decides which fields it has.
type Vector struct {
	Case string
	// Expected is a record, an item or a page, as the file spells it.
	Expected json.RawMessage
	// Text is a cursor or a page token.
	Text      string
	HTTPQuery string `json:"http_query"`
	Input     Input
}

// Input is a query before it is encoded.
type Input struct {
	Start        string
	PageToken    string `json:"page_token"`
	Groups       []string
	Since, Until uint64 // zero for none
	Limit        int
}

// Section returns the samples of one section, such as records, items, responses or queries.
func Section(t testing.TB, name string) []Vector {
	t.Helper()
	all := load[[]Vector](t, "IGGY_VECTORS", name)
	if len(all) == 0 {
		t.Fatalf("the section %q of IGGY_VECTORS is empty", name)
	}
	return all
}

// Expected returns the JSON of each sample of records, items or responses.
func Expected(t testing.TB, section string) (samples []json.RawMessage) {
	t.Helper()
	for _, v := range Section(t, section) {
		samples = append(samples, v.Expected)
	}
	return samples
}

// LargeValues are numbers that a float cannot hold, and the largest ids.
type LargeValues struct {
	Op, Timestamp, Checksum string
	Ordinal                 uint32
	ClientID                string `json:"client_id"`
}

// Large returns Iggy's samples of large values.
func Large(t testing.TB) LargeValues {
	t.Helper()
	return load[LargeValues](t, "IGGY_VECTORS", "large_values")
}

// A Verdict is what an active user with only these flags could do to stream 0 and its topic 0.
type Verdict struct {
	// Flags are paths such as global.read_streams or streams.0.topics.1.poll_messages.
	Flags   []string
	Allowed []string
}

// Access returns a real server's verdicts.
func Access(t testing.TB) []Verdict {
	t.Helper()
	return load[[]Verdict](t, "IGGY_ACCESS", "cases")
}

func load[T any](t testing.TB, variable, section string) (value T) {
	t.Helper()
	path := os.Getenv(variable)
	if path == "" {
		t.Skipf("set %s to the path of its file", variable)
	}
	var sections map[string]json.RawMessage
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &sections)
	}
	if err == nil {
		err = json.Unmarshal(sections[section], &value)
	}
	if err != nil {
		t.Fatalf("reading %q from %s: %v", section, variable, err)
	}
	return value
}

// Each runs a check for every vector of a section.
func Each(t *testing.T, section string, check func(t *testing.T, v Vector)) {
	for _, v := range Section(t, section) {
		t.Run(section+"/"+v.Case, func(t *testing.T) { check(t, v) })
	}
}
