package app

import (
	"context"
	"strings"

	"iggybridge/cmd/iggybridge/app/config"
)

// An inventory is a feed that can list its broker's streams or topics.
type inventory interface {
	Inventory(context.Context) ([]string, error)
	// DeleteCommand returns the command with which an operator deletes one of them.
	DeleteCommand(name string) string
}

// checkLeftovers warns of what a removed route has left in the feed's broker, since
// the bridge deletes nothing. It knows a route's stream or topic by the default name.
func (p *sinkProducer) checkLeftovers(ctx context.Context, c *checklist) {
	s := p.setup
	broker, ok := p.output.sink.(inventory)
	if !ok {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	names, err := broker.Inventory(ctx)
	if err != nil {
		return // the bridge needs no permission to list them
	}

	var nameless config.Route
	nameless.FillDefaults("", s.config.Cluster)
	choice, _ := s.listedSink(p.output.name)
	for _, prefix := range choice.kind.feed.routeClaims(&nameless) {
		for _, name := range names {
			if strings.HasPrefix(name, *prefix.name) && !s.isClaimed(claim{space: prefix.space, name: &name}) {
				c.warn(p.output.name+": "+prefix.space.noun+" "+name, "it belongs to no route in BRIDGE_ROUTES. "+
					"If its route was removed, and no other bridge or consumer needs it, run: %s", broker.DeleteCommand(name))
			}
		}
	}
}

// isClaimed reports whether a sink or a route uses a name. It looks at every section, since two may stand for the same broker.
func (s *setup) isClaimed(wanted claim) bool {
	for _, section := range s.sections {
		if _, taken := section.ownerOf(wanted); taken {
			return true
		}
	}
	return false
}
