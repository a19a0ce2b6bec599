//go:build linux

package bench

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"iggybridge/internal/test/testbed"
)

// console times delivery and a probe, alone and while more questions are asked than the bridge will answer at once.
func (r rig) console(t *testing.T, results *table) {
	const (
		token    = "let-me-look-please"
		askers   = 6
		alone    = "alone"
		asked    = "questioned"
		probeRow = "/readyz, p99 ms"
	)
	if !contenders.has(bridge) {
		return
	}
	s := r.newRouted(t)
	s.sim.Populate(*items)
	s.env["BRIDGE_VIEW_TOKEN"] = token
	f := &follower{sim: s.sim, from: len(history(s.sim).Records), before: uint64(len(s.sim.State()) + 2)}
	p := s.start(t)
	r.listen(t, f, s.feed)
	f.busy(t, 0, new(table)) // until the consumer has passed the snapshot
	time.Sleep(*window)      // and the bridge has let its memory go

	for round := range *rounds {
		for _, f.name = range inTurn([]string{alone, asked}, round) {
			ctx, stop := context.WithCancel(t.Context())
			var running sync.WaitGroup
			var answers atomic.Int64
			for range map[string]int{asked: askers}[f.name] {
				running.Go(func() { answers.Add(askRepeatedly(ctx, t, "http://"+p.Addr()+"/api/access?stream=first", token)) })
			}
			var probes []float64
			running.Go(func() { probes = probeRepeatedly(ctx, t, p) })
			f.busy(t, round, results)
			stop()
			running.Wait()
			results.add(probeRow, f.name, quantile(probes, 0.99))
			results.add("questions answered", f.name, float64(answers.Load()))
		}
	}
	results.add(peakRow, asked, process(p.PID()).peak(t))
}

func askRepeatedly(ctx context.Context, t *testing.T, url, token string) (answers int64) {
	for ctx.Err() == nil {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil) // the URL is sound
		request.Header.Set("Authorization", "Bearer "+token)
		answer, err := http.DefaultClient.Do(request)
		if err != nil {
			continue
		}
		body, _ := io.ReadAll(answer.Body) // it may be cut off at the end
		answer.Body.Close()
		if answer.StatusCode == http.StatusOK || answer.StatusCode == http.StatusNotFound { // the load may have renamed the stream
			answers++
		} else if answer.StatusCode != http.StatusTooManyRequests {
			t.Errorf("a question is answered with %d: %s", answer.StatusCode, body)
			break
		}
	}
	return answers
}

// probeRepeatedly returns the milliseconds that each probe took.
func probeRepeatedly(ctx context.Context, t *testing.T, p *testbed.Process) (took []float64) {
	for tick := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-tick {
		began := time.Now()
		if !p.Ready() {
			t.Error("the bridge is not ready")
			break
		}
		took = append(took, milliseconds(time.Since(began)))
	}
	return took
}
