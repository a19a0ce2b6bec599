package sinktest

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"slices"
	"time"

	"iggybridge/connector"
)

// stopLimit is how long a call may outlast its context. A bridge has 5 s to exit.
const stopLimit = 2 * time.Second

// keepsEveryEvent catches a store of state that is taken for a feed.
func keepsEveryEvent(r *rig) {
	w, _ := r.takeOver("writer")
	const cure = "a wrapper around a store of state must have its Load method, or pass Grant.State on"
	if r.holdsState.Load() {
		r.t.Skip("it holds state")
	}
	if r.target.State {
		r.t.Fatal("it would be sent the feed: " + cure)
	}
	written := []connector.Message{r.message(1, ""), r.message(2, "")}
	written[1].Subject = written[0].Subject
	for i := range written {
		r.must("commit", w.commit(written[i:i+1]))
	}
	if got := r.readUpTo(written[1]); len(got) == 1 {
		r.t.Fatal("an event replaced an earlier one with the same subject: " + cure)
	}
	r.expect(written)
}

func namesWhatIsTooLarge(r *rig) {
	w, grant := r.takeOver("writer")
	noise := make([]byte, 3<<20) // which no compression shrinks
	rand.Read(noise)
	huge := r.message(3, base64.StdEncoding.EncodeToString(noise))
	batch := []connector.Message{r.message(1, "1"), r.message(2, "2"), huge, r.message(4, "4")}
	const oversize = 2
	if grant.MaxBatch < len(batch) {
		r.t.Skip("its batches are too small")
	}
	err := w.commit(batch)
	large, isLarge := errors.AsType[*connector.TooLargeError](err)
	switch {
	case err == nil:
		r.expect(batch)
		return
	case !isLarge:
		r.t.Skipf("a message of 4 MiB failed with no TooLargeError, so it would hold back those before it too: %v", err)
	case large.Index != oversize:
		r.t.Fatalf("the TooLargeError has the index %d: want %d, the message's place in the batch", large.Index, oversize)
	case large.Limit < len(batch[0].Body) || large.Setting == "":
		r.t.Fatalf("got %+v: want the limit in bytes, and the setting to raise", *large)
	}
	r.must("commit what comes before the message that is too large", w.commit(batch[:oversize]))
	got := r.readUpTo(batch[oversize-1])
	if slices.ContainsFunc(got, sameBody(batch[oversize+1])) {
		r.t.Fatal("a later message overtook the one that is too large")
	}
	isExactFeed := r.target.Destination != nil && !r.holdsState.Load()
	if isExactFeed {
		r.expect(batch[:oversize])
	}
}

func returnsWhenContextEnds(r *rig) {
	w, _ := r.takeOver("writer")
	ctx, cancel := context.WithCancel(r.t.Context())
	defer cancel()
	resume := func() {}
	if r.target.Stall == nil {
		cancel()
	} else {
		resume = r.target.Stall()
		time.AfterFunc(100*time.Millisecond, cancel)
	}
	written := []connector.Message{r.message(1, "")}
	ended := make(chan error, 1)
	go func() { ended <- w.commitWithin(ctx, written) }()
	<-ctx.Done()
	select {
	case err := <-ended:
		resume()
		if err == nil { // it need not give up on what it can finish at once
			r.expect(written)
		}
	case <-time.After(stopLimit):
		resume()
		r.t.Fatalf("a commit went on for %s after its context had ended, which keeps a bridge from stopping", stopLimit)
	}
}
