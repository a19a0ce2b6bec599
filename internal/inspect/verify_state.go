package inspect

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"slices"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
	"iggybridge/internal/base/rawjson"
)

// VerifyState is like [VerifyEvents], for a state sink that carries these groups. Zero means all.
func VerifyState(ctx context.Context, scan Scan, source connector.Source, groups iggy.Groups, out io.Writer) (differences int, err error) {
	if groups == 0 {
		groups = iggy.All
	}
	groups = groups.WithParents() & iggy.Known
	v := verifier{source: source, groups: groups, check: stateCheck(scan), patience: defaultPatience}
	return v.run(ctx, out)
}

func stateCheck(scan Scan) check {
	return func(ctx context.Context, s *server) (verdict, error) {
		c := stateConsumer{keys: mirror.New(iggy.Known), written: crc32.NewIEEE()}
		if err := scan.toEnd(ctx, c.visit); err != nil {
			return verdict{}, err
		}
		return c.judge(ctx, s), nil
	}
}

// A stateConsumer holds the keys of a state sink.
type stateConsumer struct {
	status connector.StateStatus
	keys   *mirror.State
	// written changes with any key, and so shows whether a snapshot is still being written.
	written hash.Hash32
}

func (c *stateConsumer) visit(m connector.Message) error {
	if m.Subject == connector.StatusKey {
		c.status = parseStatus(m.Body)
		return nil
	}
	if group := iggy.GroupOf(m.Subject); group != 0 {
		c.keys.Set(group, m.Subject, bytes.Clone(m.Body))
		fmt.Fprintf(c.written, "%s=%s", m.Subject, m.Body)
	}
	return nil
}

func (c *stateConsumer) judge(ctx context.Context, s *server) verdict {
	var v verdict
	if c.status.LogID == "" {
		v.addf("no snapshot: the sink has no readable %s key", connector.StatusKey)
		return v
	}
	if c.status.Syncing {
		v.addf("syncing: the sink has not finished writing a snapshot")
		v.progress = fmt.Sprint(c.written.Sum32())
		return v
	}
	at := position{logID: c.status.LogID, groups: s.groups, op: c.status.Op}
	met := s.meet(ctx, at, &v)
	if !met {
		return v
	}
	differences := s.differences(c.keys, s.groups)
	differences = s.withoutLater(ctx, c.keys, differences)
	v.entities = c.keys.Len()
	v.addChanges(differences)
	return v
}

// parseStatus returns the zero status for one that is damaged or deleted.
func parseStatus(body []byte) (status connector.StateStatus) {
	if err := json.Unmarshal(body, &status); err != nil {
		return connector.StateStatus{}
	}
	return status
}

// withoutLater drops the differences that come from keys being written before
// the status. Such a key holds a value that the server gave it after the
// snapshot's op, or was overwritten during the scan and so never seen.
func (s *server) withoutLater(ctx context.Context, keys *mirror.State, differences []mirror.Change) []mirror.Change {
	if len(differences) == 0 {
		return nil
	}
	state := s.snapshot.State.Clone()
	explained := map[string]bool{}
	err := s.walkLater(ctx, func(r iggy.Record) bool {
		changes, err := state.Apply(r)
		for _, c := range changes {
			held := keys.Get(c.Group, c.Subject)
			if held == nil || rawjson.Equal(held, c.After) {
				explained[c.Subject] = true
			}
		}
		return err == nil
	})
	if err != nil {
		s.snapshot = nil
	}
	return slices.DeleteFunc(differences, func(c mirror.Change) bool { return explained[c.Subject] })
}
