package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
)

// defaultPatience is how long a sink gets to come right, once it is not catching up.
const defaultPatience = 5 * time.Second

// A check reads a sink once, after the server's state was taken.
type check func(context.Context, *server) (verdict, error)

// A verifier repeats its check until it passes or its patience runs out, since the
// sink always trails the server, and may be in the middle of a rebuild.
type verifier struct {
	source   connector.Source
	groups   iggy.Groups
	check    check
	patience time.Duration
}

// run prints the last verdict, and returns the number of its differences.
func (v verifier) run(ctx context.Context, out io.Writer) (int, error) {
	s := &server{source: v.source, groups: v.groups}
	deadline := time.Now().Add(v.patience)
	pause := v.patience / 50
	lastProgress := ""
	for {
		lastChance := time.Now().After(deadline)
		var found verdict
		serverErr := s.load(ctx)
		if serverErr == nil {
			var err error
			found, err = v.check(ctx, s)
			if err != nil {
				return 0, fmt.Errorf("reading the sink: %w", err)
			}
		}

		catchingUp := found.progress != "" && found.progress != lastProgress
		switch {
		case ctx.Err() != nil:
			return 0, ctx.Err()
		case serverErr != nil:
			if lastChance || errors.Is(serverErr, iggy.ErrRefused) {
				return 0, fmt.Errorf("reading the server: %w", serverErr)
			}
		case catchingUp:
			lastProgress = found.progress
			deadline = time.Now().Add(v.patience)
		case lastChance || len(found.differences) == 0:
			return len(found.differences), found.print(out)
		}

		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return 0, ctx.Err()
		}
		pause = min(2*pause, v.patience/5)
	}
}

// A verdict is the result of one check.
type verdict struct {
	differences []string
	op          uint64
	entities    int
	// equalChanges counts those of a feed that are byte for byte the server's records.
	equalChanges int
	// progress is set for a sink that may only need time. It is any text that changes as the sink moves on.
	progress string
}

func (v *verdict) addf(format string, args ...any) {
	v.differences = append(v.differences, fmt.Sprintf(format, args...))
}

func (v *verdict) addForeign(body []byte) { v.differences = append(v.differences, foreignLine(body)) }

func (v *verdict) addGapBefore(id, epoch string) {
	v.addf("gap: events are missing before event %.80q of epoch %.80q", id, epoch)
}

// addChanges takes the changes that would turn the sink's state into the server's.
func (v *verdict) addChanges(changes []mirror.Change) {
	for _, c := range changes {
		switch {
		case c.Before == nil:
			v.addf("missing %s at op %d: the server has %s", c.Subject, v.op, printable(c.After))
		case c.After == nil:
			v.addf("extra %s at op %d: the sink has %s", c.Subject, v.op, printable(c.Before))
		default:
			v.addf("different %s at op %d: the sink has %s and the server has %s", c.Subject, v.op, printable(c.Before), printable(c.After))
		}
	}
}

func (v *verdict) print(out io.Writer) error {
	if len(v.differences) == 0 {
		text := fmt.Sprintf("equal to the server at op %d: %d entities\n", v.op, v.entities)
		if v.equalChanges > 0 {
			text += fmt.Sprintf("changes that the server still holds: %d, each the same byte for byte\n", v.equalChanges)
		}
		_, err := io.WriteString(out, text)
		return err
	}
	_, err := fmt.Fprintf(out, "%s\ndifferences: %d\n", strings.Join(v.differences, "\n"), len(v.differences))
	return err
}
