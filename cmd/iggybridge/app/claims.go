package app

// A namespace is one sort of name in a broker, such as its topics.
type namespace struct {
	noun string
	// covers reports whether whoever writes to name also writes to other.
	covers func(name, other string) bool
}

// A claim is a name that a sink or route writes to, and so needs for itself.
type claim struct {
	space *namespace
	// name points to the variable that gives it.
	name *string
	// onlyForEvents means that a route which keeps just its checkpoint in this broker does not need it.
	onlyForEvents bool
}

func (c claim) overlaps(other claim) bool {
	if c.space != other.space {
		return false
	}
	return c.space.covers(*c.name, *other.name) || c.space.covers(*other.name, *c.name)
}

type ownedClaim struct {
	claim claim
	// owner is the likes of "the route alerts".
	owner string
}

// kindsOf returns the kinds whose settings the section holds.
func (s *setup) kindsOf(section *section) (kinds []Kind) {
	for _, kind := range s.kinds {
		if kind.prefix == section.kindPrefix {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// claimForSinks includes the sinks that BRIDGE_SINKS lacks, since another bridge may write them.
func (s *setup) claimForSinks(section *section) {
	for _, kind := range s.kindsOf(section) {
		owner := "the sink " + kind.name
		if kind.isFeed() {
			owner = "the feed"
		}
		for _, c := range kind.claims(section.values) {
			section.claimed = append(section.claimed, ownedClaim{c, owner})
		}
	}
}

// refuseSharedNames is for the listed sinks that share their variables, as those of one broker do.
func (s *setup) refuseSharedNames() {
	taken := map[*section][]claim{}
	for _, kind := range s.kinds {
		sink, listed := s.listedSink(kind.name)
		if !listed {
			continue
		}
		for _, wanted := range kind.claims(sink.section.values) {
			for _, other := range taken[sink.section] {
				if wanted.space == other.space && *wanted.name == *other.name {
					s.reader.Fail(wanted.name, "it is the same as %s: each sink needs its own %s", s.reader.Name(other.name), wanted.space.noun)
				}
			}
			taken[sink.section] = append(taken[sink.section], wanted)
		}
	}
}

// claimForRoute refuses a route that would write its events or its checkpoint over another's.
func (s *setup) claimForRoute(r routeChoice) (free bool) {
	sendsToBroker := r.to.kind.isFeed()
	broker := r.from
	if sendsToBroker {
		broker = r.to
	}
	free = true
	for _, wanted := range broker.kind.feed.routeClaims(r.config) {
		if wanted.onlyForEvents && !sendsToBroker {
			continue
		}
		if owner, taken := broker.section.ownerOf(wanted); taken {
			s.reader.Fail(wanted.name, "%q overlaps the %s of %s: each needs its own", *wanted.name, wanted.space.noun, owner)
			free = false
		}
		broker.section.claimed = append(broker.section.claimed, ownedClaim{wanted, "the route " + r.name})
	}
	return free
}

func (s *section) ownerOf(wanted claim) (owner string, taken bool) {
	for _, other := range s.claimed {
		if wanted.overlaps(other.claim) {
			return other.owner, true
		}
	}
	return "", false
}
