package iggytest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"
)

type storedOption struct {
	Value, Kind string
	Explicit    bool
}

func optionsOf(t *testing.T, item json.RawMessage) map[string]storedOption {
	return parse[struct{ Options map[string]storedOption }](t, item).Options
}

func TestATopicHasIggysDefaultsUnderWhatWasSet(t *testing.T) {
	want := map[string]storedOption{
		"message_expiry":                    {"18446744073709551615", "uint64", false},
		"max_topic_size":                    {"18446744073709551615", "uint64", false},
		"segment_size":                      {"1073741824", "uint64", false},
		"size_of_messages_required_to_save": {"1048576", "uint64", false},
		"messages_required_to_save":         {"1024", "uint32", false},
		"replication_factor":                {"3", "uint32", false},
		"compression_algorithm":             {"none", "string", false},
		"partition_resize_policy":           {"mutable", "string", false},
		"durability":                        {"replicated", "string", false},
		"consumer_offset_durability":        {"replicated", "string", false},
		"preallocate_segments":              {"false", "bool", false},
	}
	s := start(t, Options{Nodes: 3})
	check := func(subject string) {
		t.Helper()
		if got := optionsOf(t, s.State()[subject]); !maps.Equal(got, want) {
			t.Errorf("%s has %v, want %v", subject, got, want)
		}
	}
	s.Wipe() // the defaults outlast a log
	s.CreateTopic(s.CreateStream("a"), "b", 1)
	s.Populate(3)
	check("streams/0/topics/0")
	check("streams/1/topics/0")

	s.SetTopicOptions(0, 0, Option{Name: "max_topic_size", Value: "5"})
	s.SetTopicOptions(0, 0, Option{Name: "message_expiry", Value: "60"}, Option{Name: "newer", Value: "7d"})
	want["message_expiry"] = storedOption{"60", "uint64", true}
	want["newer"] = storedOption{"7d", "string", true}
	check("streams/0/topics/0")

	want = map[string]storedOption{"encryption_key_source": {"none", "string", false}}
	check("streams/0")
	check("streams/1")
	s.PadStream(0, 1)
	want["padding"] = storedOption{"x", "string", true}
	check("streams/0")
}

func TestAValueThatIggyWouldNotStorePanicsAndCommitsNothing(t *testing.T) {
	s := start(t, Options{})
	s.CreateTopic(s.CreateStream("a"), "b", 1)
	head := s.HeadOp()
	for name, value := range map[string]string{
		"message_expiry":       "7d",
		"max_topic_size":       "01",
		"replication_factor":   "4294967296",
		"preallocate_segments": "1",
		"durability":           "eternal",
	} {
		func() {
			defer func() {
				want := fmt.Sprintf("no Iggy stores %q as %s", value, name)
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got %s, want a panic that says %s", got, want)
				}
			}()
			s.SetTopicOptions(0, 0, Option{Name: name, Value: value})
		}()
	}
	if s.HeadOp() != head {
		t.Errorf("the log went from op %d to %d", head, s.HeadOp())
	}
}

func TestChurnKeepsEveryOptionAndUpdatesOnlyWhatIggyCan(t *testing.T) {
	s := start(t, Options{Seed: 1})
	s.ChurnResources(2000)
	fewest := map[string]int{"stream": 1, "topic": 11, "user": 0}
	last := map[string]map[string]storedOption{}
	seen := map[string]bool{}
	for _, r := range present(s).Records {
		noun, action, _ := strings.Cut(r.Kind, "_")
		least, hasOptions := fewest[noun]
		if !hasOptions || action != "created" && action != "updated" {
			continue
		}
		if action == "created" {
			delete(last, r.Subject)
		}
		now := optionsOf(t, r.Raw)
		if now == nil {
			seen["unreadable"] = true
			continue
		}
		if len(now) < least {
			t.Fatalf("options are missing from %s", r.Raw)
		}
		if _, has := now[newerOption.Name]; has {
			seen["unknown"] = true
		}
		for name, old := range last[r.Subject] {
			if now[name] != old {
				seen[noun+" "+name] = true
			}
		}
		last[r.Subject] = now
	}
	want := map[string]bool{"unreadable": true, "unknown": true, "topic message_expiry": true, "topic max_topic_size": true}
	if !maps.Equal(seen, want) {
		t.Errorf("saw %v, want %v", seen, want)
	}
}

func TestAHistoryWithBareOptionsNeverChanges(t *testing.T) {
	s := start(t, Options{Seed: 1, BareOptions: true, Now: func() time.Time { return time.Unix(1_760_000_000, 0) }})
	stream := s.CreateStream("a")
	s.SetTopicOptions(stream, s.CreateTopic(stream, "b", 1), Option{Name: "message_expiry", Value: "7d"})
	s.PadStream(stream, 5)
	s.Populate(20)
	s.Churn(1000)
	s.Wipe()
	s.Churn(1000)
	sum := sha256.New()
	for _, h := range s.Histories() {
		for _, r := range h.Records {
			sum.Write(r.Raw)
		}
	}
	const want = "0a04d137d7e20114709496fd0092e9782048d1904e2df17778fcfcd60026da84"
	if got := fmt.Sprintf("%x", sum.Sum(nil)); got != want {
		t.Errorf("the records hash to %s, want %s: archives hold cursors into such histories", got, want)
	}
}
