package follow

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"

	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
	"iggybridge/internal/delivery"
	"iggybridge/internal/logbuffer"
)

// StatusKey is the key under which a destination of keys holds its [StateStatus].
const StatusKey = "_status"

// StateStatus says how current a destination of keys is. Unless Syncing, its
// keys have caught up with the server's state at Op.
type StateStatus struct {
	LogID   string `json:"log_id"`
	Op      uint64 `json:"op"`
	Syncing bool   `json:"syncing"`
}

// A keyRenderer makes the writes that keep a destination of keys equal to the server.
type keyRenderer struct {
	*term
	// held and status are what the destination will hold once the queue is empty.
	held   *mirror.State
	status StateStatus
	// synced is false until the term's first snapshot, before which records cannot be applied.
	synced bool
}

func (r *keyRenderer) change(record iggy.Record, _ iggy.Page) error {
	if !r.synced {
		return nil
	}
	changes, err := r.held.Apply(record)
	for _, c := range changes {
		r.put(delivery.Message{Subject: c.Subject, Body: c.After})
	}
	return err
}

func (r *keyRenderer) pause(logbuffer.Answer) {
	if now := (StateStatus{r.Position.LogID, r.Position.Done, r.Rebuild.Owed()}); r.synced && now != r.status {
		r.put(r.setStatus(now))
	}
}

func (r *keyRenderer) setStatus(s StateStatus) delivery.Message {
	r.status = s
	body, _ := json.Marshal(s) // none of its types can fail
	return delivery.Message{Subject: StatusKey, Body: body}
}

func (r *keyRenderer) prepare(ctx context.Context) error {
	if r.held == nil {
		r.held = mirror.New(iggy.Known)
		if err := r.keys.Load(ctx, r.load); err != nil {
			r.held = nil
			return fmt.Errorf("cannot read the keys back: %w", err)
		}
	}
	if r.status.LogID != "" && !r.status.Syncing {
		r.put(r.setStatus(StateStatus{r.status.LogID, r.status.Op, true}))
	}
	return nil
}

// load leaves alone the keys that name no entity.
func (r *keyRenderer) load(m delivery.Message) {
	switch group := iggy.GroupOf(m.Subject); {
	case m.Subject == StatusKey:
		_ = json.Unmarshal(m.Body, &r.status) // a damaged one is about to be replaced
	case group != 0:
		r.held.Set(group, m.Subject, bytes.Clone(m.Body))
	}
}

func (r *keyRenderer) delivered(context.Context) (*mirror.State, error) { return r.held, nil }

func (r *keyRenderer) snapshot(s *Snapshot) iter.Seq[delivery.Message] {
	return func(yield func(delivery.Message) bool) {
		if !yield(r.setStatus(StateStatus{s.LogID, s.Op, true})) {
			return
		}
		for c := range mirror.Diff(r.held, s.State) {
			if !yield(delivery.Message{Subject: c.Subject, Body: c.After}) {
				return
			}
		}
	}
}

func (r *keyRenderer) completed(s *Snapshot) delivery.Message {
	r.held, r.synced = s.State, true
	return r.setStatus(StateStatus{s.LogID, s.Op, false})
}
