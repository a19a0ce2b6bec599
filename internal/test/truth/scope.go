package truth

import (
	"regexp"
	"slices"
	"strings"
)

// A Scope is what a fold was asked to tell of. An empty list means all.
type Scope struct {
	// Streams are names, with * for any text.
	Streams []string
	Groups  []string
}

// A selection is a scope on one feed.
type selection struct {
	Scope
	tape    *Tape
	pattern *regexp.Regexp
	// secrets are the names that only streams outside the scope have ever had.
	secrets map[string]bool
}

func newSelection(scope Scope, tape *Tape) selection {
	var choices []string
	for _, name := range scope.Streams {
		choices = append(choices, strings.ReplaceAll(regexp.QuoteMeta(name), `\*`, ".*"))
	}
	s := selection{Scope: scope, tape: tape, pattern: regexp.MustCompile("(?s)^(" + strings.Join(choices, "|") + ")$")}
	if s.byName() {
		s.secrets = s.findSecrets()
	}
	return s
}

func (s selection) findSecrets() map[string]bool {
	secrets := map[string]bool{}
	for _, e := range s.tape.entries {
		name := e.Data.Name + e.Data.Username
		secret := e.Data.Group == streams && !s.pattern.MatchString(name)
		if _, seen := secrets[name]; !seen || !secret {
			secrets[name] = secret
		}
	}
	return secrets
}

func (s selection) byName() bool { return len(s.Streams) > 0 }

func (s selection) hasGroup(group string) bool {
	if s.byName() && slices.Contains([]string{users, tokens, sessions}, group) {
		return false
	}
	return s.tape.carries(group) && (len(s.Groups) == 0 || slices.Contains(s.Groups, group))
}

func (s selection) has(server state, subject string) bool {
	return s.hasGroup(groupOf(subject)) && (!s.byName() || s.hasStreamOf(server, subject))
}

func (s selection) hasStreamOf(server state, subject string) bool {
	stream := server[streamOf(subject)]
	return stream != nil && s.pattern.MatchString(nameOf(stream))
}

// touches reports whether the entity's stream was within the scope on either side of a record.
func (s selection) touches(e *entry, subject string) bool {
	return s.hasStreamOf(e.before, subject) || s.hasStreamOf(e.after, subject)
}

// crosses reports whether a record renamed the entity's stream into or out of the scope.
func (s selection) crosses(e *entry, subject string) bool {
	return e.record.Kind == "stream_updated" && s.hasStreamOf(e.before, subject) != s.hasStreamOf(e.after, subject)
}

func (s selection) staysWithin(e *entry, subject string) bool {
	return s.touches(e, subject) && !s.crosses(e, subject)
}

func (j *judge) checkScope() {
	if !j.scope.byName() {
		return
	}
	d := &j.event.Data
	subject := j.event.Subject

	// To take back what was sent earlier shows nothing new.
	withdraws := d.Action == "deleted" && d.Cause != "record" && d.Actor == nil && j.held[subject] != nil
	if !withdraws && !j.scope.touches(j.at, subject) {
		stream := streamOf(subject)
		j.fail(scopeIsKept, "%s was %q before, and %q after", stream, nameOf(j.at.before[stream]), nameOf(j.at.after[stream]))
	}

	shown := append(namesIn(d.Summary), nameOf(d.Before), nameOf(d.After), nameOf(d.Record), d.Names["stream"])
	for _, name := range shown {
		if j.scope.secrets[name] {
			j.fail(scopeIsKept, "it shows the name %q", name)
		}
	}
	// A last known name may date from when its stream was outside.
	for noun, name := range d.Names {
		if !j.namesWithin[noun+" "+name] {
			j.fail(scopeIsKept, "the %s %q has not been within the scope", noun, name)
		}
	}
}

// noteNamesWithin adds the names that are within the scope once the feed's event in hand has happened.
func (j *judge) noteNamesWithin() {
	if !j.scope.byName() || j.at.after == nil {
		return
	}
	note := func(server state, subject string) {
		if !j.scope.hasStreamOf(server, subject) {
			return
		}
		for noun, name := range server.namesOf(subject) {
			j.namesWithin[noun+" "+name] = true
		}
	}
	if record := j.at.record; record != nil {
		note(j.at.before, record.Subject)
		note(j.at.after, record.Subject)
		if record.Kind != "stream_updated" {
			return
		}
	}
	for subject := range j.at.after {
		note(j.at.after, subject)
	}
}
