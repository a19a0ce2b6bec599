package pipeline

import (
	"context"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/connector/internal/logbuffer"
)

const defaultBuffer = 64 << 20

// SharedConfig tunes a [SharedLog]. The zero value works.
type SharedConfig struct {
	// Buffer is the most of the log, in bytes, that is kept in memory for sinks
	// that cannot take it yet. The default is 64 MiB.
	Buffer int64
	// PollInterval is the longest wait between polls of an idle log. The default is 50 ms.
	PollInterval time.Duration
}

// A SharedLog follows one cluster's log for several pipelines, so that they ask
// Iggy no more often than one would. It never waits for a sink: while one is
// slow or down, it keeps what Iggy might evict.
type SharedLog struct {
	log       *logbuffer.Log
	newSource func() connector.Source
}

// NewSharedLog does not connect. Each result of newSource is used by one goroutine at a time.
func NewSharedLog(newSource func() connector.Source, cfg SharedConfig) *SharedLog {
	if cfg.Buffer <= 0 {
		cfg.Buffer = defaultBuffer
	}
	if cfg.PollInterval <= 0 {
		cfg.PollInterval = defaultPollInterval
	}
	return &SharedLog{
		log:       logbuffer.New(newSource, int(cfg.Buffer), cfg.PollInterval),
		newSource: newSource,
	}
}

// Source returns a source for one pipeline. Give it to [New] as it is: inside a wrapper it shares nothing.
func (s *SharedLog) Source() connector.Source {
	return sharedSource{Source: s.newSource(), log: s.log}
}

// A sharedSource carries its log to [New]. To any other caller it is a plain source.
type sharedSource struct {
	connector.Source
	log *logbuffer.Log
}

// logOf returns the log that source shares, or else a new one.
func logOf(source connector.Source, cfg Config) *logbuffer.Log {
	if shared, ok := source.(sharedSource); ok {
		return shared.log
	}
	single := oneAtATime{source: source, turn: make(chan struct{}, 1)}
	return logbuffer.New(func() connector.Source { return single }, defaultBuffer, cfg.PollInterval)
}

// oneAtATime lets the readers of a log take turns at a single source.
type oneAtATime struct {
	source connector.Source
	turn   chan struct{}
}

func (o oneAtATime) Read(ctx context.Context, q iggy.Query) (iggy.Page, error) {
	select {
	case o.turn <- struct{}{}:
		defer func() { <-o.turn }()
		return o.source.Read(ctx, q)
	case <-ctx.Done():
		return iggy.Page{}, ctx.Err()
	}
}
