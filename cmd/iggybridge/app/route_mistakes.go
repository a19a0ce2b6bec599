package app

// refuseUnknownRouteVariables takes the names of all listed routes, once their variables are declared.
// A mere warning would let a misspelt STREAMS send everything.
func (s *setup) refuseUnknownRouteVariables(names []string) {
	prefixes := make([]string, len(names))
	for i, name := range names {
		prefixes[i] = routeChoice{name: name}.settingPrefix()
	}
	for i, name := range names {
		if s.needs.includes(name) {
			s.reader.RefuseUnknowns(prefixes[i], "the route "+name, prefixes)
		}
	}
}

// refuseMissingGroups passes a feed that another bridge writes, of which BRIDGE_GROUPS says nothing.
func (s *setup) refuseMissingGroups(r routeChoice) {
	carried := s.config.Pipeline.Groups.WithParents()
	groupsAreUnreadable := carried == 0
	if groupsAreUnreadable || !s.writes(r.from) {
		return
	}
	check := r.config.GroupsCheck(s.reader)
	if err := check(carried); err != nil {
		s.reader.Note(err)
	}
}

// writes reports whether the sink is one of this bridge's.
func (s *setup) writes(sink sinkChoice) bool {
	_, listed := s.listedSink(sink.name)
	return listed
}
