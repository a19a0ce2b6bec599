package config

import (
	"fmt"
	"strings"

	"iggybridge/connector/entity"
	"iggybridge/connector/iggy"
	"iggybridge/internal/base/human"
	"iggybridge/internal/settings"
)

// routeGroups keeps the entries of the list apart, since the feed must carry something of each.
type routeGroups struct {
	all     groups
	entries []groupsEntry
}

// A groupsEntry is one group, or a set such as resource.
type groupsEntry struct {
	name   string
	groups groups
}

func (g *routeGroups) Decode(text string) error {
	for _, name := range human.SplitList(text) {
		entry := groupsEntry{name: strings.ToLower(name)}
		if err := entry.groups.Decode(name); err != nil {
			return err
		}
		g.entries = append(g.entries, entry)
	}
	return g.all.Decode(text)
}

// resolveScope refuses a selection that is wider than was meant, or that can match nothing on any feed.
func (v *Route) resolveScope(r *settings.Reader) entity.Scope {
	scope := entity.Scope{Streams: entity.ParseStreams(v.Streams), Groups: iggy.Groups(v.Groups.all)}
	// An empty value is often a shell variable that was not set.
	if r.Present(&v.Streams) && scope.Streams == nil {
		r.Fail(&v.Streams, "it names no stream: unset it to send everything")
	}
	if r.Present(&v.Where) && v.Where.filter == nil {
		r.Fail(&v.Where, "it is empty: unset it to send everything")
	}
	if err := v.Where.filter.CheckCost(); err != nil {
		r.Fail(&v.Where, "%w", err)
	}
	if scope.Carried() == 0 {
		r.Fail(&v.Groups, "it has none of the groups that streams hold, although %s is set: nothing would be sent", r.Name(&v.Streams))
		return scope
	}
	if err := v.Where.filter.CheckScope(scope); err != nil {
		r.Fail(&v.Where, "%w", err)
	}
	return scope
}

// GroupsCheck returns a function that tells why the route cannot work on a
// feed of some groups. Its error names the variable. It is safe for concurrent use.
func (v *Route) GroupsCheck(r *settings.Reader) func(carried iggy.Groups) error {
	groupsName := r.Name(&v.Groups)
	streamsName := r.Name(&v.Streams)
	whereName := r.Name(&v.Where)
	return func(carried iggy.Groups) error {
		for _, entry := range v.Groups.entries {
			if !carried.Has(iggy.Groups(entry.groups)) {
				return fmt.Errorf("%s: the feed does not carry %s: add it to the feed's BRIDGE_GROUPS, or take it out here", groupsName, entry.name)
			}
		}
		if wanted := v.Config.Scope.Carried(); !carried.Has(wanted) {
			return fmt.Errorf("%s: it leaves only %s, which the feed does not carry: add one to the feed's BRIDGE_GROUPS", streamsName, wanted)
		}
		if err := v.Where.filter.CheckGroups(carried); err != nil {
			return fmt.Errorf("%s: %w", whereName, err)
		}
		return nil
	}
}
