package truth

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	// byActor matches a summary that begins with who did it, once its names are emptied.
	byActor = regexp.MustCompile(`^(""|user \d+|the server) `)
	// verb also takes the word that follows.
	verb = regexp.MustCompile(`\b(granted|revoked|renamed|activated|deactivated|resized|moved|changed|created|deleted) (\w*)`)
)

// firstWords has the word with which a summary begins to name an entity of each group.
var firstWords = map[string]string{
	streams: "stream", topics: "topic", partitions: "the", consumerGroups: "consumer", members: "member", users: "user", tokens: "token",
}

// namesIn returns what a summary quotes.
func namesIn(summary string) (names []string) {
	for _, literal := range quoted.FindAllString(summary, -1) {
		name, _ := strconv.Unquote(literal) // one that is malformed is nobody's
		names = append(names, name)
	}
	return names
}

func (j *judge) checkActor() {
	d := &j.event.Data
	subject := j.at.actorSubject()
	trueNames := []string{nameOf(j.at.before[subject])}
	if j.at.record.Ordinal > 0 { // an earlier record of the op may have renamed the actor
		trueNames = append(trueNames, nameOf(j.at.after[subject]))
	}

	if strings.HasPrefix(d.Summary, `"`) && !slices.Contains(trueNames, namesIn(d.Summary)[0]) {
		j.fail(actorIsTrue, "the summary should name %q", trueNames[0])
	}
	mustKnowName := j.tape.carries(users) && !j.mayDoubt(users)
	switch {
	case d.Actor == nil:
		if d.Cause == "record" && subject != "" {
			j.fail(actorIsTrue, "the record names %s", subject)
		}
	case subject == "" || d.Actor.UserID != *j.at.Data.Actor:
		j.fail(actorIsTrue, "the record's actor is %q", subject)
	case d.Actor.Username != "":
		if !slices.Contains(trueNames, d.Actor.Username) {
			j.fail(actorIsTrue, "%s was %q, not %q", subject, trueNames[0], d.Actor.Username)
		}
	case mustKnowName:
		j.fail(lossIsNotOverstated, "%s is known to be %q", subject, trueNames[0])
	}
}

// checkBlame reads each verb of a summary as a claim about the record.
func (j *judge) checkBlame() {
	d := &j.event.Data
	if d.Cause == "scope" && d.Actor != nil && !j.scope.crosses(j.at, j.event.Subject) {
		j.fail(blameIsTrue, "this record took no stream into or out of the scope")
	}
	words := quoted.ReplaceAllString(d.Summary, `""`)
	if !byActor.MatchString(words) {
		return
	}
	for clause := range strings.SplitSeq(words, "; ") {
		for _, match := range verb.FindAllStringSubmatch(clause, -1) {
			if !j.recordDid(match[1], match[2], clause) {
				subject := j.event.Subject
				j.fail(blameIsTrue, "%q is untrue: the op turned %.500s into %.500s", match[0], j.at.before[subject], j.at.after[subject])
			}
		}
	}
}

// recordDid judges one verb of a clause.
func (j *judge) recordDid(verb, nextWord, clause string) bool {
	namesOldValue := strings.Contains(clause, " from ")
	d := &j.event.Data
	before, after := j.at.before[j.event.Subject], j.at.after[j.event.Subject]
	altered := func(name string) bool {
		oldValueIsTrue := equal(field(d.Before, name), field(before, name))
		return !equal(field(before, name), field(after, name)) && (oldValueIsTrue || !namesOldValue)
	}
	aboutThisEntity := nextWord == firstWords[d.Group]
	switch verb {
	case "granted":
		return len(d.Granted) > 0 && slices.Equal(flagsIn(d.Granted), gained(before, after))
	case "revoked":
		return len(d.Revoked) > 0 && slices.Equal(flagsIn(d.Revoked), gained(after, before))
	case "renamed":
		return nameOf(before) != nameOf(after) && nameOf(d.Before) == nameOf(before)
	case "activated", "deactivated":
		return altered("status")
	case "resized":
		return altered("partitions_count")
	case "moved":
		return j.at.sharesItsOp() || altered("partition_ids")
	case "created":
		return !aboutThisEntity || before == nil
	case "deleted":
		went := before != nil && after == nil
		wasThisOne := d.Cause == "record" || sameEntity(d.Before, before)
		return !aboutThisEntity || went && wasThisOne
	}
	switch {
	case j.at.record.Kind == "user_password_changed":
		return true
	case nextWord == "nothing":
		return equal(before, after)
	default:
		return altered("options")
	}
}
