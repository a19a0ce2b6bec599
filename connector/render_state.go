package connector

import (
	"bytes"
	"context"
	"encoding/json"
	"iter"

	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
)

// A stateRenderer drafts the writes that keep a [StateDestination] equal to the server.
type stateRenderer struct {
	*draft
	dest Loader
	// held and status are what the destination will hold once the draft is in.
	held   *mirror.State
	status StateStatus
	// synced is false until the term's first snapshot, before which records cannot be applied.
	synced bool
}

func (r *stateRenderer) change(record iggy.Record) error {
	if !r.synced {
		return nil
	}
	changes, err := r.held.Apply(record)
	for _, c := range changes {
		r.add(Message{Subject: c.Subject, Body: c.After})
	}
	return err
}

func (r *stateRenderer) pause(bool) {
	if now := (StateStatus{r.Position.LogID, r.Position.Done, r.Rebuild.Owed()}); r.synced && now != r.status {
		r.add(r.setStatus(now))
	}
}

func (r *stateRenderer) setStatus(s StateStatus) Message {
	r.status = s
	body, _ := json.Marshal(s) // none of its types can fail
	return Message{Subject: StatusKey, Body: body}
}

func (r *stateRenderer) prepare(ctx context.Context) error {
	if r.held == nil {
		r.held = mirror.New(iggy.Known)
		if err := r.dest.Load(ctx, r.load); err != nil {
			return err
		}
	}
	if r.status.LogID != "" && !r.status.Syncing {
		r.add(r.setStatus(StateStatus{r.status.LogID, r.status.Op, true}))
	}
	return nil
}

// load leaves alone the keys that name no entity.
func (r *stateRenderer) load(m Message) {
	switch group := iggy.GroupOf(m.Subject); {
	case m.Subject == StatusKey:
		_ = json.Unmarshal(m.Body, &r.status) // a damaged one is about to be replaced
	case group != 0:
		r.held.Set(group, m.Subject, bytes.Clone(m.Body))
	}
}

func (r *stateRenderer) rebuild(s Snapshot) (iter.Seq[step], func() Message) {
	from, later := r.held, draft{Progress: r.Progress}
	later.Position.Abandon()
	syncing := r.setStatus(StateStatus{s.LogID, s.Op, true})
	steps := func(yield func(step) bool) {
		if !yield(later.step(syncing)) {
			return
		}
		for c := range mirror.Diff(from, s.State) {
			if !yield(later.step(Message{Subject: c.Subject, Body: c.After})) {
				return
			}
		}
	}
	r.held, r.synced = s.State.Clone(), true
	done := r.setStatus(StateStatus{s.LogID, s.Op, false})
	return steps, func() Message { return done }
}
