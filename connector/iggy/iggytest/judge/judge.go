// Package judge checks what a consumer saw against what the simulated Iggy did, one guarantee at a time.
//
// It shares no code with the bridge: it has its own decoder and its own fold, so a mistake cannot be on both sides.
// It sees only the events, so it cannot tell whether a rebuild was needed, whether a heartbeat was fresh,
// or whether the bridge could have read a change before Iggy dropped it.
package judge

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"iggybridge/connector/iggy/iggytest"
)

// Each guarantee has its own error. [Feed] and [State] wrap the one that was broken.
var (
	// ErrMalformed means that an event's envelope or data is not what was promised.
	ErrMalformed = errors.New("not well-formed")
	// ErrOrder means that epochs and seqs do not form one chain, or that the feed went back in the log.
	ErrOrder = errors.New("not ordered")
	// ErrRepeated means that an event came twice, or that one epoch and seq named two events.
	ErrRepeated = errors.New("not once")
	// ErrIncomplete means that a change is missing and no marker says so.
	ErrIncomplete = errors.New("neither complete nor announced")
	// ErrSkipped means that a change is missing, announced or not, that Iggy still held when the bridge could next read it.
	ErrSkipped = errors.New("missing what Iggy still held")
	// ErrInexact means that a snapshot, or the state that a consumer ends with, is not the server's.
	ErrInexact = errors.New("not the exact state")
	// ErrHeartbeat means that a heartbeat claimed more than had been delivered.
	ErrHeartbeat = errors.New("not an honest heartbeat")
)

// Options say how the bridge was set up. The zero value stands for its defaults.
type Options struct {
	// Groups is the bridge's last selection, read like BRIDGE_GROUPS. Earlier ones are taken from the markers.
	Groups []string
	// AtLeastOnce allows the repeats that follow a crash with a checkpoint in a file.
	AtLeastOnce bool
	// Start is where the feed begins. The zero value demands a snapshot first.
	Start Start
	// Source is the events' source, /iggy by default.
	Source string
	// Unfinished accepts a feed that stops anywhere before the simulator's present.
	Unfinished bool
}

// Start is the beginning of a feed.
type Start struct {
	withChanges bool
	anywhere    bool
	op          uint64
	ordinal     uint32
}

// Earliest is the start of a feed that owes nothing older than its first resource record and its first activity record.
// If the server had evicted nothing, AfterOp(0) is stricter.
func Earliest() Start { return Start{withChanges: true, anywhere: true} }

// AfterOp is the start of a feed that owes every change after op, such as one that began at latest.
func AfterOp(op uint64) Start { return Start{withChanges: true, op: op, ordinal: math.MaxUint32} }

// AfterRecord is the start of a feed that began at the cursor of r.
func AfterRecord(r iggytest.Record) Start {
	return Start{withChanges: true, op: r.Op, ordinal: r.Ordinal}
}

// Summary counts what a feed held. A repeat counts only as a repeat.
type Summary struct {
	Changes, Items, Heartbeats, Epochs, Repeats int
	// Rebuilds counts the completed snapshots by reason, and Interrupted the others.
	Rebuilds    map[string]int
	Interrupted int
}

// Feed judges the events that a consumer saw, in the order that it saw them, and reports one broken guarantee.
// Unless the feed is [Options.Unfinished], the simulator must be at rest and the feed must have [CaughtUp].
func Feed(events [][]byte, sim *iggytest.Server, opts Options) (Summary, error) {
	groups, err := selectGroups(opts.Groups)
	if err != nil {
		return Summary{}, err
	}
	truth := newTruth(sim)
	sequence := newSequence(opts.AtLeastOnce)
	for i, raw := range events {
		e, err := decode(raw)
		if err != nil {
			return Summary{}, fmt.Errorf("%w: event %d: %w: %.400s", ErrMalformed, i, err, raw)
		}
		e.index = i
		if err := checkForm(e, truth, cmp.Or(opts.Source, "/iggy")); err != nil {
			return Summary{}, err
		}
		if err := sequence.add(e); err != nil {
			return Summary{}, err
		}
	}
	c := newConsumer(truth, groups, opts)
	c.summary.Epochs = len(sequence.epochs)
	c.summary.Repeats = sequence.repeats
	err = c.read(sequence.events)
	return c.summary, err
}

// State judges the contents of a key-value sink, by subject, against the simulator's present state.
func State(got map[string][]byte, sim *iggytest.Server, groups []string) error {
	selected, err := selectGroups(groups)
	if err != nil {
		return err
	}
	if err := compareState(got, sim.State(), selected); err != nil {
		return fmt.Errorf("%w: %w", ErrInexact, err)
	}
	return nil
}
