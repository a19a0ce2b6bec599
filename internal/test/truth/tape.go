package truth

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"iggybridge/connector/iggy/iggytest"
)

// A Loss is the most that a reader of the feed has cause to doubt.
type Loss int

// The losses, from the mildest to the gravest.
const (
	NoLoss Loss = iota
	// ActivityLost means that every resource record reaches the feed.
	ActivityLost
	// AnythingLost also stands for a restore or a wipe.
	AnythingLost
)

// A Stretch says how a part of the feed came about.
type Stretch struct {
	// Loss is the gravest one that no snapshot had mended when the stretch began.
	Loss Loss
	// Settled means that the stretch ends with nothing missing and no snapshot owed.
	Settled bool
}

// A Tape is a feed, with what was true at each of its events.
type Tape struct {
	// Groups are those that the feed carries, parents included.
	Groups []string

	entries []*entry
}

// An entry is one event of the feed.
type entry struct {
	feedEvent
	body    []byte
	loss    Loss
	history *iggytest.History

	// record is set for a change, and index is its place in the history.
	record *iggytest.Record
	index  int
	// before and after are the states on either side of a record's op. An end marker has only after.
	before, after state
	// settled is the server's state, if the feed had caught up with it here.
	settled state
}

type feedEvent struct {
	Type, Epoch          string
	Reason, Groups, Lost *string
	Data                 struct {
		Op                    uint64
		Group, Name, Username string
		Lost                  []string
		Actor                 *uint32 `json:"actor_user_id"`
	}
}

func (e *feedEvent) is(kind string) bool { return strings.HasPrefix(e.Type, "iggy.metadata."+kind) }

// Extend takes the whole feed so far, which must hold no repeat. The events that
// are new to the tape must come from the server's present history.
func (t *Tape) Extend(feed [][]byte, server *iggytest.Server, stretch Stretch) error {
	histories := server.Histories()
	history := &histories[len(histories)-1]
	replay := history.Replay()
	for _, body := range feed[len(t.entries):] {
		e := &entry{body: body, loss: stretch.Loss, history: history}
		if err := json.Unmarshal(body, &e.feedEvent); err != nil {
			return fmt.Errorf("%w: %s", err, body)
		}
		if e.is("change") {
			e.index = slices.IndexFunc(history.Records, func(r iggytest.Record) bool {
				return r.Op == e.Data.Op && bytes.Contains(body, r.Raw)
			})
			if e.index < 0 {
				return fmt.Errorf("the server's present history has no such record: %s", body)
			}
			e.record = &history.Records[e.index]
			e.before = maps.Clone(replay.StateAt(e.Data.Op - 1))
		}
		if e.is("change") || e.is("rebuild.completed") {
			e.after = maps.Clone(replay.StateAt(e.Data.Op))
		}
		t.entries = append(t.entries, e)
	}
	if stretch.Settled && len(t.entries) > 0 {
		t.entries[len(t.entries)-1].settled = server.State()
	}
	return nil
}

func (t *Tape) carries(group string) bool { return slices.Contains(t.Groups, group) }

// sharesItsOp reports whether the record's op has others. The simulator keeps no state between them.
func (e *entry) sharesItsOp() bool {
	later := e.history.Records[e.index+1:]
	return e.record.Ordinal > 0 || len(later) > 0 && later[0].Op == e.record.Op
}

func (e *entry) isHandover() bool {
	return e.record != nil && e.record.Kind == "consumer_group_partition_handed_over"
}

// actorSubject returns the subject of the user who made the record, or an empty string.
func (e *entry) actorSubject() string {
	if e.Data.Actor == nil {
		return ""
	}
	return fmt.Sprint("users/", *e.Data.Actor)
}
