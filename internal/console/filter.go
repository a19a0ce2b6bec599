package console

import (
	"fmt"
	"slices"
	"strings"

	"iggybridge/connector/entity"
	"iggybridge/connector/iggy"
	"iggybridge/internal/base/rawjson"
)

// A filter chooses the changes of a timeline. What is empty chooses all.
type filter struct {
	// words must all be in the entry. They are in lower case.
	words []string
	// cause, if set, is the only one.
	cause entity.Cause
	// scope holds the names or the patterns of streams.
	scope   entity.Scope
	subject string
	// Side effects would bury the rest, so they show only to one who may be looking for them.
	withSideEffects bool
}

func filterOf(here address) filter {
	f := filter{
		words:   strings.Fields(strings.ToLower(here.Get("q"))),
		cause:   entity.Cause(here.Get("cause")),
		scope:   entity.Scope{Streams: entity.ParseStreams(here.Get("stream"))},
		subject: here.Get("subject"),
	}
	choseOneGroup := iggy.GroupNamed(here.Get("group")) != 0
	f.withSideEffects = len(f.words) > 0 || choseOneGroup || f.cause != ""
	return f
}

func (f filter) keeps(e *entity.Event) bool {
	askedFor := f.withSideEffects || e.Subject == f.subject
	if isSideEffect(e.Change) && !askedFor {
		return false
	}
	return f.matchesCause(e.Change) && f.matchesStream(e.Change) && f.matchesSubject(e) && f.matchesWords(e.Change)
}

// goesBeyondCommand reports whether f chooses in a way for which the command "log" has no flag.
func (f filter) goesBeyondCommand() bool {
	return len(f.words) > 0 || f.cause != "" || f.subject != ""
}

func isSideEffect(c *entity.Change) bool {
	return c.Cause == entity.CauseCascade || c.Kind == "consumer_group_partition_handed_over"
}

func (f filter) matchesCause(c *entity.Change) bool { return f.cause == "" || c.Cause == f.cause }

// matchesStream also takes a change of the permissions on the stream, and the rename that ends its name.
func (f filter) matchesStream(c *entity.Change) bool {
	if len(f.scope.Streams) == 0 {
		return true
	}
	chosen := func(stream string) bool { return stream != "" && f.scope.HasStream(stream) }
	isOfStream := chosen(c.Names.Stream) || chosen(streamNameBefore(c))
	return isOfStream || grantsOrRevokes(c, func(g entity.Grant) bool { return chosen(g.Stream) })
}

// streamNameBefore returns "" unless the change is of a stream itself.
func streamNameBefore(c *entity.Change) string {
	if iggy.GroupNamed(c.Group) != iggy.Streams {
		return ""
	}
	return rawjson.Text(rawjson.Get(c.Before, "name"))
}

// matchesSubject also takes what the subject holds, and a change of the permissions on either.
func (f filter) matchesSubject(e *entity.Event) bool {
	if f.subject == "" {
		return true
	}
	chosen := func(subject string) bool { return subject == f.subject || strings.HasPrefix(subject, f.subject+"/") }
	return chosen(e.Subject) || grantsOrRevokes(e.Change, func(g entity.Grant) bool { return chosen(subjectOf(g)) })
}

func (f filter) matchesWords(c *entity.Change) bool {
	if len(f.words) == 0 {
		return true
	}
	text := strings.ToLower(searchText(c))
	for _, word := range f.words {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}

// searchText holds the summary, and the names for which that had no room or which it had to escape.
func searchText(c *entity.Change) string {
	n := c.Names
	parts := []string{c.Summary, n.Stream, n.Topic, n.ConsumerGroup, n.User, n.Token}
	if c.Actor != nil {
		parts = append(parts, c.Actor.Username)
	}
	for _, g := range slices.Concat(c.Granted, c.Revoked) {
		parts = append(parts, g.Permission, g.Stream, g.Topic)
	}
	for _, difference := range c.Changes {
		if option, ok := strings.CutPrefix(difference.Path, "/options/"); ok {
			parts = append(parts, option)
		}
	}
	return strings.Join(parts, " ")
}

func grantsOrRevokes(c *entity.Change, matches func(entity.Grant) bool) bool {
	return slices.ContainsFunc(c.Granted, matches) || slices.ContainsFunc(c.Revoked, matches)
}

// subjectOf returns what a permission is on, or "" for the whole server.
func subjectOf(g entity.Grant) string {
	switch {
	case g.StreamID == nil:
		return ""
	case g.TopicID == nil:
		return fmt.Sprint("streams/", *g.StreamID)
	}
	return fmt.Sprint("streams/", *g.StreamID, "/topics/", *g.TopicID)
}
