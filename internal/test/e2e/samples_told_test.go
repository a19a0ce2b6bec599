package e2e

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"iggybridge/internal/test/testbed"
	"iggybridge/internal/test/vectors"
)

// samplesBeginAfter is the op of the cursor before the sample records.
const samplesBeginAfter = 4120

// tell serves a snapshot of the items, and then the records. It demands that a route and log
// tell of each record in the same one line, and returns the route's events for them.
func (s samples) tell(t *testing.T, b broker, items, records []json.RawMessage) tales {
	sc := newScene(t, b)
	all := sc.route("all", nil)
	later := s.pages["changes_page"].logEnds
	earlier := later
	earlier.HeadOp = samplesBeginAfter

	// The records are kept back at first, or else the snapshot would take them in.
	sc.sim.Node(0).Intercept(replay{
		answers: map[string][]byte{"current": earlier.lastPage("current", s.before, items...)},
		idle:    earlier.lastPage("changes", s.before),
	}.intercept)
	sc.open()
	sc.sim.Node(0).Intercept(replay{
		answers: map[string][]byte{s.before: later.lastPage("changes", s.after, records...)},
		idle:    later.lastPage("changes", s.after),
	}.intercept)
	ofRecord := func(e tale) bool { return e.Data.Cause == "record" }
	all.await("every record", func(sent tales) bool { return len(sent.where(ofRecord)) >= len(records) })

	told := all.news().where(ofRecord)
	t.Logf("the route tells:%s", all.news())
	if !slices.EqualFunc(told, records, func(e tale, record json.RawMessage) bool { return bytes.Equal(e.Data.Record, record) }) {
		t.Errorf("the route's events do not hold the %d records byte for byte", len(records))
	}
	logged := sc.log().where(ofRecord)
	if !slices.EqualFunc(told, logged, func(a, b tale) bool { return a.Data.Summary == b.Data.Summary }) {
		t.Errorf("log tells otherwise:%s", logged)
	}
	text := sc.ask("log")
	for _, e := range told {
		summary := e.Data.Summary
		if summary == "" || strings.ContainsAny(summary, "\r\n") {
			t.Errorf("the summary of %s is not one line: %q", e.Data.Kind, summary)
		}
		if e.Data.Kind != "consumer_group_partition_handed_over" { // which the text need not show
			testbed.MustHold(t, text, summary)
		}
	}
	return told
}

func TestARouteAndLogTellEveryKindOfIggysOwnRecords(t *testing.T) {
	s := loadSamples(t)
	on(t, bothBrokers, func(t *testing.T, b broker) {
		kinds := map[string]bool{}
		for _, e := range s.tell(t, b, s.items, s.records) {
			kinds[e.Data.Kind] = true
		}
		if len(kinds) != 21 {
			t.Errorf("%d kinds were told, want 21: %v", len(kinds), kinds)
		}
	})
}

// In their own order the samples delete a stream and then fill it. These stories could have happened, so every name is known.
func TestIggysOwnRecordsAreToldByName(t *testing.T) {
	t.Parallel()
	s := loadSamples(t)
	records := map[string]json.RawMessage{}
	for _, v := range vectors.Section(t, "records") {
		records[v.Case] = v.Expected
	}
	for name, story := range map[string]struct {
		items []json.RawMessage
		cases []string
	}{
		"everything is made": {nil, []string{
			"stream_created", "stream_updated_unreadable_options", "topic_created", "topic_updated",
			"partitions_changed_deleted_tail", "partitions_changed_created",
			"consumer_group_created", "consumer_group_member_joined", "consumer_group_partition_handed_over", "consumer_group_partition_released",
			"user_created_with_permissions", "user_password_changed", "personal_access_token_created", "personal_access_token_deleted_expired",
			"session_registered", "session_closed_expired",
		}},
		"a user leaves":               {s.items, []string{"consumer_group_member_left_session_ended", "user_updated_inactive", "user_deleted", "session_closed_revoked"}},
		"a consumer group is deleted": {s.items, []string{"consumer_group_deleted"}},
		"a topic is deleted":          {s.items, []string{"topic_deleted_immediate"}},
		"a stream is deleted":         {s.items, []string{"stream_deleted_deferred", "user_permissions_pruned"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var chosen []json.RawMessage
			for _, name := range story.cases {
				chosen = append(chosen, records[name])
			}
			for _, e := range s.tell(t, oneNATS(t), story.items, chosen) {
				// The samples close a deleted user's session in a later op, which no server does.
				isOrphan := e.Data.Kind == "session_closed" && len(story.items) > 0
				if !isOrphan {
					testbed.MustHold(t, e.Data.Summary, `"telemetry`) // the stream's name begins so, and the user's too
				}
			}
		})
	}
}
