package app

import (
	"context"
	"log/slog"
	"slices"
	"strings"
)

// A warningRows is the log of a sink that is being checked. It makes a row of
// each warning or error, whatever BRIDGE_LOG_LEVEL says, and passes the rest on.
type warningRows struct {
	list  *checklist
	sink  string
	attrs []slog.Attr
	rest  slog.Handler
}

func (h warningRows) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn || h.rest.Enabled(ctx, level)
}

func (h warningRows) Handle(ctx context.Context, record slog.Record) error {
	if record.Level < slog.LevelWarn {
		return h.rest.Handle(ctx, record)
	}
	var facts []string
	for _, attr := range slices.AppendSeq(slices.Clone(h.attrs), record.Attrs) {
		facts = append(facts, attr.Key+"="+attr.Value.Resolve().String())
	}
	detail := record.Message
	if len(facts) > 0 {
		// They go first, since a message may end in a command to copy.
		detail = "(" + strings.Join(facts, ", ") + ") " + detail
	}
	h.list.add(verdictWarn, h.sink, detail)
	return nil
}

func (h warningRows) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = slices.Concat(h.attrs, attrs)
	h.rest = h.rest.WithAttrs(attrs)
	return h
}

func (h warningRows) WithGroup(name string) slog.Handler {
	h.rest = h.rest.WithGroup(name)
	return h
}
