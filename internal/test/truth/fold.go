package truth

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A Fold turns the next event of a feed into entity events.
type Fold func(feedEvent []byte) (entityEvents [][]byte)

// JudgeFold plays the tape to a fold that has this scope and knows nothing yet.
func (r *Report) JudgeFold(tape *Tape, scope Scope, fold Fold) {
	j := &judge{report: r, tape: tape, scope: newSelection(scope, tape), held: state{}, namesWithin: map[string]bool{}}
	for _, e := range tape.entries {
		j.at = e
		j.noteNamesWithin()
		j.takeAll(fold(e.body))
		if e.is("rebuild.completed") {
			j.checkHolds(e.after)
		}
		if e.settled != nil {
			j.checkHolds(e.settled)
			j.checkMended()
		}
	}
}

// A judge is a consumer that sets and deletes each subject, and knows the truth.
type judge struct {
	report *Report
	tape   *Tape
	scope  selection

	// at is the feed's event in hand, and event the one of its entity events that is being judged.
	at    *entry
	event *entityEvent

	held state
	// namesWithin holds each noun and name that has truly been within the scope's streams.
	namesWithin map[string]bool
	// doubted holds the groups that gaps have named since the last synced.
	doubted []string
}

type entityEvent struct {
	Type, Subject string
	Data          eventData
	body          []byte
}

type eventData struct {
	Group, Action, Cause, Summary string
	Exact, Resync                 bool
	Lost                          []string
	Actor                         *struct {
		UserID   uint32 `json:"user_id"`
		Username string
	}
	Names                 map[string]string
	Before, After, Record item
	Granted, Revoked      []grant
	Removed               map[string]int
}

func (j *judge) fail(rule Rule, format string, args ...any) {
	place := fmt.Sprintf("scope %+v, at the feed's %s of op %d", j.scope.Scope, j.at.Type, j.at.Data.Op)
	if j.event != nil {
		place += fmt.Sprintf("\nsummary: %s\nevent: %.700s", j.event.Data.Summary, j.event.body)
	}
	j.report.fail(rule, "%s\n%s", fmt.Sprintf(format, args...), place)
}

func (j *judge) takeAll(bodies [][]byte) {
	told := 0
	for _, body := range bodies {
		j.event = &entityEvent{body: body}
		if err := json.Unmarshal(body, j.event); err != nil {
			j.fail(consumerConverges, "it cannot be read: %v", err)
			continue
		}
		switch j.event.Type {
		case "iggy.entity.gap":
			j.takeGap()
		case "iggy.entity.synced":
			j.doubted = nil
		default:
			j.takeChange()
		}
		if j.event.Data.Cause == "record" {
			told++
		}
	}
	j.event = nil
	if told > 1 || told == 0 && j.mustTell() {
		j.fail(recordIsToldOnce, "%d events came for %s", told, j.at.body)
	}
}

// mustTell reports whether the feed's event is a record of which the fold can be sure that it is selected.
func (j *judge) mustTell() bool {
	record := j.at.record
	if record == nil || !j.scope.hasGroup(record.Group) || !j.scope.hasGroup(groupOf(record.Subject)) {
		return false
	}
	if !j.scope.byName() {
		return true
	}
	return j.at.loss != AnythingLost && j.scope.staysWithin(j.at, record.Subject)
}

func (j *judge) takeGap() {
	gap := &j.event.Data
	j.doubted = append(j.doubted, gap.Lost...)
	if gap.Resync {
		clear(j.held)
	}
	for _, group := range gap.Lost {
		if !j.scope.hasGroup(group) {
			j.fail(groupIsCarried, "the gap names %s", group)
		}
		if !j.mayDoubt(group) {
			j.fail(lossIsNotOverstated, "nothing of %s was lost", group)
		}
	}
}

func (j *judge) mayDoubt(group string) bool {
	return j.at.loss == AnythingLost || j.at.loss == ActivityLost && isActivity(group)
}

func (j *judge) takeChange() {
	d := &j.event.Data
	d.Before = orNil(d.Before)
	d.After = orNil(d.After)

	j.checkGroup()
	j.checkAction()
	j.checkGrants()
	j.checkScope()
	if d.Exact {
		j.checkExact()
	} else {
		j.checkInexact()
	}
	if j.at.record != nil {
		j.checkActor()
		j.checkBlame()
	} else if d.Actor != nil {
		j.fail(actorIsTrue, "no record is behind it")
	}

	if held := j.held[j.event.Subject]; !equal(d.Before, held) {
		j.fail(consumerConverges, "its before is not the last after, %s", held)
	}
	if d.After == nil {
		delete(j.held, j.event.Subject)
	} else {
		j.held[j.event.Subject] = d.After
	}
}

func (j *judge) checkGroup() {
	group := j.event.Data.Group
	if group != groupOf(j.event.Subject) || !j.scope.hasGroup(group) {
		j.fail(groupIsCarried, "it is of %s, and the feed carries %v", group, j.tape.Groups)
	}
	if j.at.isHandover() && !j.scope.hasGroup(members) {
		j.fail(groupIsCarried, "a handover is activity")
	}
}

func (j *judge) checkAction() {
	d := &j.event.Data
	if j.event.Type != "iggy.entity."+d.Group+"."+d.Action {
		j.fail(actionFits, "its type is not its group and action")
	}
	replaced := d.Before != nil && d.After != nil && !sameEntity(d.Before, d.After)
	if replaced {
		j.fail(actionFits, "before and after are two entities")
	}
	if d.Cause == "snapshot" && equal(d.Before, d.After) {
		j.fail(actionFits, "the snapshot confirms what was known")
	}
	if strings.ContainsAny(d.Summary, "\r\n") || d.Summary == "" {
		j.fail(blameIsTrue, "its summary is not one line")
	}
}

// checkGrants holds for an event that is not exact too, so that alerts still fire.
func (j *judge) checkGrants() {
	d := &j.event.Data
	if d.Group != users {
		return
	}
	now := d.After
	if d.Action == "updated" && d.Before == nil {
		now = d.Record // of a user who is not known
	}
	granted, revoked := gained(d.Before, now), gained(now, d.Before)
	if !slices.Equal(flagsIn(d.Granted), granted) || !slices.Equal(flagsIn(d.Revoked), revoked) {
		j.fail(grantsFollowItems, "want %v granted and %v revoked", granted, revoked)
	}
}

func (j *judge) checkInexact() {
	group := j.event.Data.Group
	if j.at.isHandover() {
		group = members // its own event is about the consumer group, but it is activity
	}
	if !slices.Contains(j.doubted, group) {
		j.fail(gapComesFirst, "the gaps so far name %v", j.doubted)
	}
	if !j.mayDoubt(group) {
		j.fail(lossIsNotOverstated, "nothing of %s was lost", group)
	}
}

func (j *judge) checkHolds(server state) {
	for subject, actual := range server {
		if j.scope.has(server, subject) && !equal(j.held[subject], actual) {
			j.fail(consumerConverges, "it holds %s as %s, and the server as %s", subject, j.held[subject], actual)
			return
		}
	}
	for subject := range j.held {
		if server[subject] == nil || !j.scope.has(server, subject) {
			j.fail(consumerConverges, "it holds %s, which the server lacks within the scope", subject)
			return
		}
	}
}

func (j *judge) checkMended() {
	if len(j.doubted) > 0 {
		j.fail(consumerConverges, "no synced follows the gap of %v", j.doubted)
	}
}
