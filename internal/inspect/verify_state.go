package inspect

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
)

func stateCheck(scan Scan) check {
	return func(ctx context.Context, s *server) (v verdict, _ error) {
		var status connector.StateStatus
		keys, written := mirror.New(iggy.Known), crc32.NewIEEE()
		err := scan(ctx, false, func(m connector.Message) error {
			if m.Subject == connector.StatusKey {
				status = parseStatus(m.Body)
			} else if group := iggy.GroupOf(m.Subject); group != 0 {
				keys.Set(group, m.Subject, bytes.Clone(m.Body))
				fmt.Fprintf(written, "%s=%s", m.Subject, m.Body)
			}
			return nil
		})
		switch {
		case err != nil:
			return v, err
		case status.LogID == "":
			v.addf("no snapshot: the sink has no readable %s key", connector.StatusKey)
		case status.Syncing:
			v.addf("syncing: the sink has not finished writing a snapshot")
			v.catchingUp = fmt.Sprint(written.Sum32())
		case s.meet(ctx, position{logID: status.LogID, groups: s.groups, op: status.Op}, &v):
			v.entities = keys.Len()
			v.addChanges(s.withoutLater(ctx, keys, s.differences(keys, s.groups)))
		}
		return v, nil
	}
}

// parseStatus returns the zero status for one that is damaged or deleted.
func parseStatus(body []byte) (status connector.StateStatus) {
	if json.Unmarshal(body, &status) != nil {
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
	state, explained := s.snapshot.State.Clone(), map[string]bool{}
	err := s.walkLater(ctx, func(r iggy.Record) bool {
		changes, err := state.Apply(r)
		for _, c := range changes {
			if held := keys.Get(c.Group, c.Subject); held == nil || equal(c.Group, held, c.After) {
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

// equal compares two entities as JSON values.
func equal(group iggy.Groups, a, b []byte) bool {
	x, y := mirror.New(group), mirror.New(group)
	x.Set(group, "", a)
	y.Set(group, "", b)
	return len(slices.Collect(mirror.Diff(x, y))) == 0
}
