// Package truth judges whether a feed, and the entity events that are folded
// from it, say more than is so. It goes by the simulator's own past, reads
// events as JSON, and shares no code with the bridge.
//
// Write a feed on a [Tape], and give the tape to [Report.JudgeFeed] and [Report.JudgeFold].
package truth

import "fmt"

// A Rule is one guarantee.
type Rule string

// The rules of the feed.
const (
	rescueIsAnnounced Rule = "the first event of a rescue, and no other, has reason, groups and lost"
	rescueAdmitsLoss  Rule = "a rescue's lost covers what is missing"
	markerAdmitsLoss  Rule = "a start marker's lost covers what is missing"
)

// The rules of entity events.
const (
	actorIsTrue         Rule = "an actor's name is the true one"
	blameIsTrue         Rule = "a summary blames the actor only for what the record did"
	exactIsTrue         Rule = "an exact event is true"
	grantsFollowItems   Rule = "granted and revoked are the difference of before and after"
	scopeIsKept         Rule = "nothing comes from outside the scope"
	groupIsCarried      Rule = "nothing comes of a group that the feed or the scope lacks"
	gapComesFirst       Rule = "a gap comes before each event that is not exact"
	lossIsNotOverstated Rule = "only what was lost has a gap, or is not exact"
	recordIsToldOnce    Rule = "every record gives exactly one event"
	actionFits          Rule = "another entity under the same id is deleted and created"
	consumerConverges   Rule = "a consumer that sets and deletes holds what the server holds"
)

// A Report gathers verdicts. The zero value is ready.
type Report struct {
	// Faults has one entry for each rule that was broken.
	Faults []*Fault
	// Met counts the situations in the feeds that were judged.
	Met map[Situation]int
}

// A Fault is how often a rule was broken, and the first time that it was.
type Fault struct {
	Rule  Rule
	Count int
	First string
}

func (f *Fault) String() string {
	return fmt.Sprintf("broken %d times: %s\n%s", f.Count, f.Rule, f.First)
}

func (r *Report) fail(rule Rule, format string, args ...any) {
	for _, fault := range r.Faults {
		if fault.Rule == rule {
			fault.Count++
			return
		}
	}
	r.Faults = append(r.Faults, &Fault{Rule: rule, Count: 1, First: fmt.Sprintf(format, args...)})
}
