package consumer_test

import (
	"fmt"
	"strings"
	"testing"

	"iggybridge/connector/consumer"
	"iggybridge/connector/event"
)

// placed reads "a3" as seq 3 of epoch a, "b1<a3" as naming the event before it, and "a3~" as a heartbeat after a3.
func placed(text string) (e consumer.Event) {
	own, previous, _ := strings.Cut(text, "<")
	_, _ = fmt.Sscanf(own, "%1s%d", &e.Epoch, &e.Seq)
	_, _ = fmt.Sscanf(previous, "%1s%d", &e.PrevEpoch, &e.PrevSeq)
	if e.Type = event.TypePrefix + "change.unknown"; strings.HasSuffix(own, "~") {
		e.Type, e.Seq, e.Data = event.TypePrefix+"heartbeat", 0, event.Heartbeat{LastSeq: e.Seq}.Event().Data
	}
	return e
}

func TestASequenceTellsRepeatsFromGaps(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, events, want string }{ // want has . for in order, r for a repeat and G for a gap
		{"joining late", "a7 a8 b1<a8", "..."},
		{"a gap is reported once", "a1 a3 a4", ".G."},
		{"a heartbeat shows a lost tail", "a1 a1~ a2~ a3", "..G."},
		{"an old heartbeat", "a1 a2 a1~", "..r"},
		{"the tail of an epoch", "a1 b1<a2", ".G"},
		{"the head of an epoch", "a1 b2", ".G"},
		{"a whole epoch", "a1 c1<b4", ".G"},
		{"a whole epoch before a heartbeat", "a1 b4~", ".G"},
		{"an epoch that names no predecessor", "a1 b1", ".G"},
		{"an epoch that opens with a heartbeat", "a1 b0~ b1<a1", "..."},
		{"a lost tail behind such a heartbeat", "a1 b0~ b1<a2", "..G"},
		{"a feed that opens with a heartbeat", "a0~ a1 a2", "..."},
		{"a crash forgot an epoch that was seen", "a1 b1<a1 b2 c1<a1", "...."},
		{"redelivery across epochs", "a1 a2 b1<a2 a2 a2~ b1<a2 b2", "...rrr."},
		{"going back to before the first", "b2 b3 a1 b1<a1 b2 b3 b4", "..G...."},
		{"an old epoch goes on", "a1 b1<a1 a2", "..G"},
	} {
		var s consumer.Sequence
		got := ""
		for text := range strings.FieldsSeq(c.events) {
			got += map[consumer.Place]string{consumer.InOrder: ".", consumer.Repeat: "r", consumer.AfterGap: "G"}[s.Observe(placed(text))]
		}
		if got != c.want {
			t.Errorf("%s: %s gave %s, want %s", c.name, c.events, got, c.want)
		}
	}
}
