package follow

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/connector/internal/logbuffer"
	"iggybridge/connector/mirror"
)

// A keyRenderer makes the writes that keep a destination of keys equal to the server.
type keyRenderer struct {
	publisher *publisher
	// held and status are what the destination will hold once the queue is empty.
	held   *mirror.State
	status connector.StateStatus
	// synced is false until the term's first snapshot, before which records cannot be applied.
	synced bool
}

func (r *keyRenderer) change(record iggy.Record, _ iggy.Page) error {
	if !r.synced {
		return nil
	}
	changes, err := r.held.Apply(record)
	for _, c := range changes {
		r.publisher.putChange(connector.Message{Subject: c.Subject, Body: c.After}, record.Time())
	}
	return err
}

func (r *keyRenderer) pageEnded(logbuffer.Answer) {
	m := &r.publisher.machine
	now := connector.StateStatus{LogID: m.Position.LogID, Op: m.Position.Done, Syncing: m.Rebuild.Owed()}
	if r.synced && now != r.status {
		r.putStatus(now)
	}
}

func (r *keyRenderer) putStatus(s connector.StateStatus) {
	message := r.setStatus(s)
	r.publisher.put(message)
}

// setStatus notes s, and returns the write that stores it.
func (r *keyRenderer) setStatus(s connector.StateStatus) connector.Message {
	r.status = s
	body, _ := json.Marshal(s) // none of its types can fail
	return connector.Message{Subject: connector.StatusKey, Body: body}
}

func (r *keyRenderer) prepare(ctx context.Context) error {
	if r.held == nil {
		r.held = mirror.New(iggy.Known)
		if err := r.publisher.follower.keys.Load(ctx, r.load); err != nil {
			r.held = nil
			return fmt.Errorf("cannot read the keys back: %w", err)
		}
	}
	if r.status.LogID != "" && !r.status.Syncing {
		r.putStatus(connector.StateStatus{LogID: r.status.LogID, Op: r.status.Op, Syncing: true})
	}
	return nil
}

// load leaves alone the keys that name no entity.
func (r *keyRenderer) load(m connector.Message) {
	switch group := iggy.GroupOf(m.Subject); {
	case m.Subject == connector.StatusKey:
		_ = json.Unmarshal(m.Body, &r.status) // a damaged one is about to be replaced
	case group != 0:
		r.held.Set(group, m.Subject, bytes.Clone(m.Body))
	}
}

func (r *keyRenderer) delivered(context.Context) (*mirror.State, error) { return r.held, nil }

func (r *keyRenderer) snapshot(s *Snapshot) iter.Seq[connector.Message] {
	return func(yield func(connector.Message) bool) {
		syncing := r.setStatus(connector.StateStatus{LogID: s.LogID, Op: s.Op, Syncing: true})
		if !yield(syncing) {
			return
		}
		for c := range mirror.Diff(r.held, s.State) {
			if !yield(connector.Message{Subject: c.Subject, Body: c.After}) {
				return
			}
		}
	}
}

func (r *keyRenderer) completed(s *Snapshot) connector.Message {
	r.held = s.State
	r.synced = true
	return r.setStatus(connector.StateStatus{LogID: s.LogID, Op: s.Op, Syncing: false})
}
