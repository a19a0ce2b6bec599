package truth

import "maps"

// A Situation is a trap for a fold. The feed alone decides whether it was met, so no fold can avoid one by silence.
type Situation string

const (
	actorReplaced    Situation = "a rescued record's actor has the id of another user"
	actorRenamed     Situation = "a rescued record's actor was renamed unseen"
	streamReplaced   Situation = "a rescued record's stream has the id of another"
	streamRenamed    Situation = "a rescued record's stream was renamed unseen"
	grantsChanged    Situation = "a rescued grant follows a lost one"
	tokenMadeAgain   Situation = "a token was made again after a lost delete"
	onlyActivityLost Situation = "a resource record follows a loss of activity alone"
)

// Situations lists all that a [Report] counts.
func Situations() []Situation {
	return []Situation{actorReplaced, actorRenamed, streamReplaced, streamRenamed, grantsChanged, tokenMadeAgain, onlyActivityLost}
}

func (r *Report) countSituations(tape *Tape) {
	// known is what the feed has last shown of each entity.
	known := state{}
	for _, e := range tape.entries {
		if e.record != nil {
			r.countAtRecord(e, known)
			known[e.record.Subject] = e.after[e.record.Subject]
		}
		if e.is("rebuild.completed") {
			known = maps.Clone(e.after)
		}
	}
}

func (r *Report) countAtRecord(e *entry, known state) {
	if r.Met == nil {
		r.Met = map[Situation]int{}
	}
	if e.loss == ActivityLost && !isActivity(e.record.Group) {
		r.Met[onlyActivityLost]++
	}
	if e.loss != AnythingLost {
		return
	}
	compare := func(subject string, replaced, renamed Situation) {
		last, actual := known[subject], e.before[subject]
		switch {
		case last == nil || actual == nil:
			return
		case !sameEntity(last, actual):
			r.Met[replaced]++
		case nameOf(last) != nameOf(actual):
			r.Met[renamed]++
		}
	}
	subject := e.record.Subject
	compare(e.actorSubject(), actorReplaced, actorRenamed)
	compare(streamOf(subject), streamReplaced, streamRenamed)

	last := known[subject]
	if e.record.Kind == "user_permissions_updated" && sameEntity(last, e.before[subject]) && len(gained(last, e.before[subject])) > 0 {
		r.Met[grantsChanged]++
	}
	if e.record.Kind == "personal_access_token_created" && last != nil {
		r.Met[tokenMadeAgain]++
	}
}
