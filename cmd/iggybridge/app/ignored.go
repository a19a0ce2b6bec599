package app

import "slices"

// The image and the Debian package set BRIDGE_STATE_DIR, whether or not it is used.
const (
	imageStateDir   = "/state"
	packageStateDir = "/var/lib/iggybridge"
)

// warnOfIgnored names the variables that are set, and that no output has a use for.
func (s *setup) warnOfIgnored() {
	seen := map[*section]bool{}
	for _, kind := range s.kinds {
		section := s.sections[kind.prefix]
		if seen[section] {
			continue // an earlier kind shares it
		}
		seen[section] = true
		if len(section.usedBy) == 0 {
			s.warnOfUnused(kind, section)
		} else {
			s.warnOfOtherKinds(section)
		}
	}
	for _, choice := range s.sinks {
		if renamed := choice.name != choice.kind.name; renamed {
			s.warnOfOtherKinds(choice.section)
		}
	}
	s.warnOfIgnoredInBridge()
}

func (s *setup) warnOfUnused(kind Kind, section *section) {
	because := "no sink or route uses " + kind.name
	if section.searchedForCheckpoints {
		because += ", except to look for a checkpoint that a route has left there"
	}
	s.reader.Ignore(because, section.values)
}

// warnOfOtherKinds is for a section that could serve several kinds, of which not all are used.
func (s *setup) warnOfOtherKinds(section *section) {
	for _, kind := range s.kindsOf(section) {
		if slices.Contains(section.usedBy, kind.name) {
			continue
		}
		var variables []any
		for _, c := range kind.claims(section.values) {
			variables = append(variables, c.name)
		}
		s.reader.Ignore("only a sink of the kind "+kind.name+" would use it", variables...)
	}
}

func (s *setup) warnOfIgnoredInBridge() {
	v := &s.config
	usesFiles := s.anyOutput((*output).usesFile)
	isPreset := v.StateDir == imageStateDir || v.StateDir == packageStateDir
	if !usesFiles && !isPreset {
		s.reader.Ignore("every checkpoint is in a broker: set BRIDGE_CHECKPOINT=file for files", &v.StateDir)
	}
	usesBrokers := s.anyOutput(func(o *output) bool { return !o.usesFile() })
	if !usesBrokers && v.Checkpoint == "broker" {
		s.reader.Ignore("none of these sinks can keep its checkpoint, so each has a file", &v.Checkpoint)
	}
	carriesFeed := s.anyOutput(func(o *output) bool { return o.carriesFeed })
	if !carriesFeed {
		s.reader.Ignore("a state sink always starts from a snapshot, and has no heartbeats", &v.Start, &v.Since, &v.HeartbeatInterval)
	}
	hasOwnKinds := len(s.kinds) > len(builtIn) // of which any may use the retention
	if !s.anyOutput((*output).isAudited) && !hasOwnKinds {
		s.reader.Ignore("no sink or route has a topic or stream", &v.Retention)
	}
	if !v.Pipeline.Until.IsZero() && v.Pipeline.RebuildInterval > 0 {
		s.reader.Ignore("a job with BRIDGE_UNTIL takes no periodic snapshots", &v.RebuildInterval)
	}
	if v.HTTPAddr == "" {
		s.reader.Ignore("BRIDGE_HTTP_ADDR is off", &v.AdminToken, &v.ViewToken)
	}
}
