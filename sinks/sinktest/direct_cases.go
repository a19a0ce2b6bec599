package sinktest

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"iggybridge/connector"
)

func storesMessages(r *rig) {
	w, grant := r.takeOver("first")
	if grant.Checkpoint.Exists() {
		r.t.Fatalf("a new target has the checkpoint %+v", grant.Checkpoint)
	}
	var written []connector.Message
	for seq := range uint64(3 * maxBatch) {
		written = append(written, r.message(seq+1, ""))
	}
	written[1] = r.message(2, strings.Repeat("large ", 20_000))
	for batch := range slices.Chunk(written, grant.MaxBatch) {
		r.must("commit", w.commit(batch))
	}
	r.expect(written)
	if r.holdsState.Load() {
		loadsLastValues(r, w, written)
	}
}

// loadsLastValues deletes one of the keys that were written, changes another, and loads them as a successor.
func loadsLastValues(r *rig, w *writer, written []connector.Message) {
	deletion := connector.Message{Subject: written[0].Subject}
	for _, m := range []connector.Message{deletion, r.message(3, "changed")} {
		r.must("commit", w.commit([]connector.Message{m}))
		written = append(written, m)
	}
	_, grant := r.takeOver("second")
	var loaded []connector.Message
	err := grant.State.Load(r.t.Context(), func(m connector.Message) {
		loaded = append(loaded, connector.Message{Subject: m.Subject, Body: bytes.Clone(m.Body)})
	})
	r.must("load", err)
	if got, want := lastValues(loaded), lastValues(written); !maps.EqualFunc(got, want, bytes.Equal) {
		r.t.Errorf("Load does not give the last value of each key, and those alone: got %d keys, want %d", len(got), len(want))
	}
}

func fencesEarlierWriter(r *rig) {
	if r.target.Destination == nil {
		r.t.Skip("a Sink does not promise this")
	}
	old, _ := r.takeOver("old")
	written := []connector.Message{r.message(1, "old")}
	_, err := r.connect().Look(r.t.Context())
	r.must("look", err)
	r.must("commit after a standby has looked", old.commit(written))

	successor, grant := r.takeOver("successor")
	if got, want := grant.Checkpoint, old.last; got.Progress != want.Progress || got.Lease != want.Lease {
		r.t.Fatalf("the successor was granted the checkpoint %s: want %s", got.Encode(), want.Encode())
	}
	// Its subject is another, so that a stray write to a key is not overwritten below.
	err = old.commit([]connector.Message{r.message(3, "deposed")})
	if err == nil {
		r.t.Fatal("a deposed writer could commit")
	}
	written = append(written, r.message(2, "successor"))
	r.must("commit after a deposed writer has tried to", successor.commit(written[1:]))
	r.expect(written)
}
