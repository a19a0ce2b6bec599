package app

import (
	"slices"
	"strings"

	"iggybridge/cmd/iggybridge/app/config"
)

// A claim is a stream, a subject prefix or a topic that one sink or route writes to.
type claim struct {
	broker      *variableGroup
	kind, value string
	owner       string
}

func (c claim) overlaps(other claim) bool {
	if c.broker != other.broker || c.kind != other.kind {
		return false
	}
	if c.kind == "subject prefix" {
		return strings.HasPrefix(c.value+".", other.value+".") || strings.HasPrefix(other.value+".", c.value+".")
	}
	return c.value == other.value || c.kind == "topic" && (c.value == other.value+".checkpoint" || other.value == c.value+".checkpoint")
}

// placesOfSinks includes the sinks that BRIDGE_SINKS lacks, since another bridge may write them.
func (s *setup) placesOfSinks() (claims []claim) {
	for _, group := range s.groups {
		switch v := group.values.(type) {
		case *config.NATS:
			claims = append(claims, claim{group, "stream", v.Stream, "the feed"}, claim{group, "subject prefix", v.SubjectPrefix, "the feed"})
		case *config.Kafka:
			claims = append(claims, claim{group, "topic", v.Topic, "the feed"}, claim{group, "topic", v.StateTopic, "the sink kafka-state"})
		}
	}
	return claims
}

// claimPlace refuses a route that would write its events or its checkpoint over another's.
func (s *setup) claimPlace(r routeChoice, claims *[]claim) (free bool) {
	broker := r.from
	if r.to.isFeed() {
		broker = r.to
	}
	free = true
	take := func(field any, kind, value string) {
		wanted := claim{broker.variables, kind, value, "the route " + r.name}
		if i := slices.IndexFunc(*claims, wanted.overlaps); i >= 0 {
			s.reader.Fail(field, "%q overlaps the %s of %s: each needs its own", value, kind, (*claims)[i].owner)
			free = false
		}
		*claims = append(*claims, wanted)
	}
	if broker.kind.name == "kafka" {
		take(&r.Kafka.Topic, "topic", r.Kafka.Topic)
	} else if take(&r.NATS.Stream, "stream", r.NATS.Stream); r.to.isFeed() {
		take(&r.NATS.SubjectPrefix, "subject prefix", r.NATS.SubjectPrefix)
	}
	return free
}
