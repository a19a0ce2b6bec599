package sinktest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
)

// A writer drives a client by hand.
type writer struct {
	client *client
	last   checkpoint.Checkpoint
}

// takeOver makes a new client the writer, as a pipeline would.
func (r *rig) takeOver(name string) (*writer, connector.Grant) {
	r.t.Helper()
	w := &writer{client: r.connect()}
	var grant connector.Grant
	r.await("a new writer to look, acquire and commit", func() (err error) {
		grant, err = w.claim(name)
		return err
	})
	if grant.Lost || grant.MaxBatch < 1 {
		r.t.Fatalf("got the grant %+v: want nothing lost, and room for a message", grant)
	}
	return w, grant
}

// claim looks, acquires, and commits a lease in that name.
func (w *writer) claim(name string) (connector.Grant, error) {
	ctx := w.client.rig.t.Context()
	if _, err := w.client.Look(ctx); err != nil {
		return connector.Grant{}, err
	}
	grant, err := w.client.Acquire(ctx)
	if err != nil {
		return connector.Grant{}, err
	}
	w.last = grant.Checkpoint
	w.last.Source = "/iggy"
	w.last.Groups = iggy.All
	w.last.Feed.Epoch = "sinktest"
	w.last.Lease.Holder = name
	w.last.Lease.Duration = time.Minute
	return grant, w.commit(nil)
}

func (w *writer) commit(messages []connector.Message) error {
	ctx, cancel := context.WithTimeout(w.client.rig.t.Context(), waitLimit)
	defer cancel()
	return w.commitWithin(ctx, messages)
}

// commitWithin waits for as long as the client is busy.
func (w *writer) commitWithin(ctx context.Context, messages []connector.Message) error {
	count := uint64(len(messages))
	for {
		w.last.Lease.Revision++
		next := w.last
		next.Feed.Seq += count
		err := w.client.Commit(ctx, messages, next)
		if err == nil {
			w.last = next
		}
		busy, isBusy := errors.AsType[*connector.BusyError](err)
		if !isBusy {
			return err
		}
		messages = messages[min(busy.Delivered, len(messages)):]
		select {
		case <-ctx.Done():
			return err
		case <-time.After(max(busy.Wait, time.Millisecond)):
		}
	}
}

// message has a body that decoding and encoding again would change.
func (r *rig) message(seq uint64, note string) connector.Message {
	subject := "streams/" + strconv.FormatUint(seq, 10)
	data := fmt.Appendf(nil, `{"z": 18446744073709551615,"a":1.50,"text":"\u00e9é<\/\n","note":%q}`, note)
	if r.holdsState.Load() {
		return connector.Message{Subject: subject, Body: data}
	}
	e := event.Event{
		ID: fmt.Sprintf("%d-0-%032x", seq, seq), Source: "/iggy", Type: event.TypePrefix + "change.streams.stream_created",
		Subject: subject, LogID: r.sim.LogID(), Epoch: "sinktest", Seq: seq, Data: data,
	}
	return connector.Message{Type: e.Type, ID: e.ID, Epoch: e.Epoch, Seq: seq, Subject: subject, Body: e.Encode()}
}

// expect waits until as many messages can be read as were written, and compares them.
func (r *rig) expect(want []connector.Message) {
	r.t.Helper()
	var got []connector.Message
	r.await("a consumer to read all that was acknowledged", func() (err error) {
		got, err = r.read()
		if err == nil && len(got) < len(want) {
			err = fmt.Errorf("read %d messages of %d", len(got), len(want))
		}
		return err
	})
	for i, m := range got {
		if i >= len(want) {
			r.t.Fatalf("message %d was never acknowledged: %.300s", i, m.Body)
		}
		wrongKey := r.holdsState.Load() && m.Subject != want[i].Subject
		if wrongKey || !bytes.Equal(m.Body, want[i].Body) {
			r.t.Fatalf("message %d is not what was written:\n got %s %.400s\nwant %s %.400s", i, m.Subject, m.Body, want[i].Subject, want[i].Body)
		}
	}
}

// readUpTo returns what a consumer reads, once that includes last.
func (r *rig) readUpTo(last connector.Message) (got []connector.Message) {
	r.t.Helper()
	r.await("a consumer to read all that was acknowledged", func() (err error) {
		got, err = r.read()
		if err == nil && !slices.ContainsFunc(got, sameBody(last)) {
			err = fmt.Errorf("the last is not among the %d messages read", len(got))
		}
		return err
	})
	return got
}

func sameBody(a connector.Message) func(connector.Message) bool {
	return func(b connector.Message) bool { return bytes.Equal(a.Body, b.Body) }
}
