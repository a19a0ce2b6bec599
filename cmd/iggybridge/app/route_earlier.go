package app

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/checkpoint/progress"
)

// earlierTimeout bounds how long a broker that is down delays a new route's start.
const earlierTimeout = 10 * time.Second

// An earlierSearch looks for the past of a route whose checkpoint is in the
// feed's broker, and so stays behind when the feed moves.
type earlierSearch struct {
	brokers []otherBroker
	source  string
	// feedIsContinued means that BRIDGE_START is a cursor, so that the feed takes over from another.
	feedIsContinued bool
	logger          *slog.Logger
}

// An otherBroker is one that the route does not read, but may have read.
type otherBroker struct {
	name   string
	keeper CheckpointKeeper
	// retired means that it has its settings but is no sink, as after a move.
	retired bool
}

// newEarlierSearch does not connect.
func (s *setup) newEarlierSearch(r routeChoice, in Instance) *earlierSearch {
	search := &earlierSearch{
		source:          s.config.Pipeline.Source,
		feedIsContinued: s.writes(r.from) && s.config.Pipeline.After != "",
		logger:          in.Logger,
	}
	for _, choice := range s.possibleFeeds() {
		if choice.section == r.from.section {
			continue
		}
		keeper, err := s.openKeeper(choice, in)
		if err != nil {
			continue // with such settings it has kept no checkpoint either
		}
		choice.section.searchedForCheckpoints = true
		search.brokers = append(search.brokers, otherBroker{name: choice.name, keeper: keeper, retired: !s.writes(choice)})
	}
	return search
}

// possibleFeeds returns the feeds that have their settings, whether or not BRIDGE_SINKS lists them.
func (s *setup) possibleFeeds() []sinkChoice {
	choices := slices.Clone(s.sinks)
	for _, kind := range s.kinds {
		if _, listed := s.listedSink(kind.name); !listed {
			choices = append(choices, s.choose(kind.name, kind))
		}
	}
	return slices.DeleteFunc(choices, func(choice sinkChoice) bool {
		isSetUp := choice.section.valid && s.reader.Complete(choice.section.values)
		return !choice.kind.isFeed() || !isSetUp
	})
}

// find is the route's Earlier. Of several checkpoints it takes the one that came furthest.
func (e *earlierSearch) find(ctx context.Context) (furthest progress.Route, mayHaveRun bool) {
	mayHaveRun = e.feedIsContinued
	owner := checkpoint.Owner{Source: e.source, Route: true}
	for _, broker := range e.brokers {
		saved, err := broker.read(ctx)
		if err != nil {
			e.logger.Warn("cannot tell whether the route has a checkpoint in another broker", "broker", broker.name, "error", err)
			// A second sink that is down is no sign of a move.
			mayHaveRun = mayHaveRun || broker.retired
			continue
		}
		if !saved.Exists() || owner.Check(saved) != nil {
			continue
		}
		mayHaveRun = true
		if saved.Route.Time > furthest.Time {
			furthest = saved.Route
		}
	}
	return furthest, mayHaveRun
}

func (b otherBroker) read(ctx context.Context) (checkpoint.Checkpoint, error) {
	ctx, cancel := context.WithTimeout(ctx, earlierTimeout)
	defer cancel()
	return b.keeper.ReadCheckpoint(ctx)
}
