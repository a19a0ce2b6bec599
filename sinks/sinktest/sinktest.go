// Package sinktest is the acceptance suite for a [connector.Sink] or a [connector.Destination].
//
// It runs the real pipeline against a simulated Iggy, crashes it at awkward
// moments, and judges what a consumer then reads. It also looks for the mistakes
// that no type can rule out, such as keeping the slice or ignoring the context.
// It does not break the broker or the network: test those faults yourself.
package sinktest

import (
	"context"
	"testing"

	"iggybridge/connector"
)

// A Target is one empty topic, stream, table or the like.
//
// Set either Sink or Destination. Each call returns a new client of the same
// target, as a restarted or second process would have.
//
// A client that is a [connector.Loader], or grants one, is tested as a store of
// state, and any other as a feed. If it has a Close method, that is called, and
// must end the goroutines that the client started.
type Target struct {
	// Sink must deliver at least once, in order.
	Sink func() connector.Sink
	// Destination must deliver exactly once, in order, and fence an earlier writer.
	Destination func() connector.Destination
	// Read returns what a consumer would read now, from the start and in order,
	// with Body set. For state it returns the writes, with Subject set too, and may
	// leave out those that were overwritten. It is polled, and an error is retried.
	Read func(ctx context.Context) ([]connector.Message, error)

	// State says that the client is meant to hold state. It catches a wrapper that hides the Load method.
	State bool
	// Stall, if set, makes the target stop answering until resume is called. Without
	// it, the suite cannot see whether a client that waits obeys its context.
	Stall func() (resume func())
}

var cases = []struct {
	name string
	run  func(*rig)
}{
	{"StoresMessagesInOrderByteForByte", storesMessages},
	{"KeepsEveryEventOfASubject", keepsEveryEvent},
	{"NamesWhatIsTooLarge", namesWhatIsTooLarge},
	{"ReturnsWhenItsContextEnds", returnsWhenContextEnds},
	{"ReadsBackItsFeed", readsBackItsFeed},
	{"DeliversOddNamesIntact", deliversOddNames},
	{"ResumesMidStream", resumesMidStream},
	{"ResumesMidSnapshot", resumesMidSnapshot},
	{"RepeatsARebuildInFull", repeatsRebuild},
	{"RecoversFromExpiredHistory", recoversFromExpiry},
	{"FencesAnEarlierWriter", fencesEarlierWriter},
}

// Run runs the suite as subtests of t, one after another. Each calls open for a target of its own.
func Run(t *testing.T, open func(t *testing.T) Target) {
	t.Helper()
	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			target := open(t)
			r := newRig(t, target)
			test.run(r)
			r.finish()
		})
	}
}
