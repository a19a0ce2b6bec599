package route

import (
	"context"
	"time"

	"iggybridge/connector/feed"
	"iggybridge/connector/iggy"
)

// groupsPoll is how often a route looks again at a feed that lacks one of its groups.
const groupsPoll = 2 * time.Second

// CheckSnapshot returns what [Config.CheckGroups] says of the feed whose newest snapshot this is.
func (cfg *Config) CheckSnapshot(newest feed.Snapshot) error {
	carried := iggy.GroupsNamed(newest.Groups)
	if cfg.CheckGroups == nil || carried == 0 {
		return nil
	}
	return cfg.CheckGroups(carried)
}

// checkGroups returns an error only if the feed is known to lack what the route needs.
func (s *sender) checkGroups(ctx context.Context) error {
	cfg := &s.route.cfg
	if cfg.CheckGroups == nil || s.groupsFit {
		return nil
	}
	newest, err := feed.Newest(ctx, s.route.feed.searchable(cfg.Source))
	if err != nil {
		return nil //nolint:nilerr // what the route does next reports a feed that fails or has no snapshot
	}
	err = cfg.CheckSnapshot(newest)
	s.groupsFit = err == nil
	return err
}
