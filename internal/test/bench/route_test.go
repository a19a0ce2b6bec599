//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

const routeColumn = "route"

// A routed site is a live simulator, a feed of it, and the settings of a bridge with routes.
type routed struct {
	rig
	sim *iggytest.Server
	// feed is the destination of the feed.
	feed string
	env  testbed.Env
}

func (r rig) newRouted(t *testing.T) *routed {
	sim, feed := simulate(t, iggytest.Options{}), r.create(t)
	return &routed{r, sim, feed, r.env(feed).With(testbed.Env{"BRIDGE_IGGY_URL": sim.URLs()[0], "BRIDGE_IGGY_TOKEN": iggytest.Token})}
}

// addRoute returns the destination that it makes for the route. By default the route sends its events there.
func (s *routed) addRoute(t *testing.T, name string, settings testbed.Env) string {
	destination := s.create(t)
	s.env["BRIDGE_ROUTES"] += name + ","
	defaults := testbed.Env{"TO": s.name, "NATS_STREAM": destination, "NATS_SUBJECT_PREFIX": destination, "KAFKA_TOPIC": destination}
	for variable, value := range defaults.With(settings) {
		s.env["BRIDGE_ROUTE_"+strings.ToUpper(name)+"_"+variable] = value
	}
	return destination
}

// settle waits until every sink and route has caught up. It shows each status to see, if that is set.
func (s *routed) settle(t *testing.T, p *testbed.Process, see func(connector.Status)) {
	for last, moved := "", time.Now(); ; time.Sleep(20 * time.Millisecond) {
		var status struct{ Sinks []connector.Status }
		_, body := p.Get("/status")
		settled := json.Unmarshal([]byte(body), &status) == nil
		now := ""
		for _, sink := range status.Sinks {
			settled = settled && sink.Ready && sink.Op == s.sim.HeadOp()
			now += fmt.Sprint(sink.Op, sink.Seq, sink.Problem)
			if see != nil {
				see(sink)
			}
		}
		if now != last {
			last, moved = now, time.Now()
		}
		if settled {
			return
		}
		if p.Exited() || time.Since(moved) > waitLimit {
			t.Fatalf("the bridge is stuck: %s", body)
		}
	}
}

func (s *routed) start(t *testing.T) *testbed.Process {
	p := testbed.StartBridge(t, s.env)
	s.settle(t, p, nil)
	return p
}

// fill runs a bridge until it has delivered a snapshot, and then these changes.
func (s *routed) fill(t *testing.T, change func()) {
	p := s.start(t)
	change()
	s.settle(t, p, nil)
	p.Terminate()
	p.Wait()
}

// routeDrain compares a route with the feed itself and with Bento, on the same backlog.
func (r rig) routeDrain(t *testing.T, results *table) {
	src, events := newBacklog(t, *records)
	r.warm(t, events)
	s := r.newRouted(t)
	before := len(history(s.sim).Records)
	s.fill(t, func() {
		for len(history(s.sim).Records) < len(events) {
			s.sim.Churn(1)
		}
	})
	backlog := len(history(s.sim).Records) - before
	for range *rounds {
		step(t, bridge, func(t *testing.T) { r.drainOnce(t, bridge, src, events, results) })
		step(t, routeColumn, func(t *testing.T) { s.drainOnce(t, backlog, results) })
		if contenders.has(bento) {
			step(t, bento, func(t *testing.T) { s.drainWithBento(t, history(s.sim).Records[before:], results) })
		}
	}
	results.atLeast("route / feed", results.median(speedRow, routeColumn)/results.median(speedRow, bridge), 0.4)
	results.atMost("the route's highest peak, MiB", results.most(peakRow, routeColumn), routeMemoryTarget)
}

// drainOnce times a new route from when it has the lease.
func (s *routed) drainOnce(t *testing.T, backlog int, results *table) {
	s.env["BRIDGE_ROUTES"] = ""
	destination := s.addRoute(t, "all", testbed.Env{"START": "earliest"})
	var began time.Time
	var sent uint64
	resume, p := quiet(), testbed.StartBridge(t, s.env)
	s.settle(t, p, func(status connector.Status) {
		sent = status.Seq
		if status.Route && status.Role == connector.Active && began.IsZero() {
			began = time.Now()
		}
	})
	took := time.Since(began).Seconds()
	resume()
	results.add(speedRow, routeColumn, float64(backlog)/took)
	results.add(secondsRow, routeColumn, took)
	results.add(cpuRow, routeColumn, float64(process(p.PID()).cpu(t).Microseconds())/float64(backlog))
	results.add(peakRow, routeColumn, process(p.PID()).peak(t))
	results.add("entity events/s", routeColumn, float64(sent)/took)

	s.verify(t, destination, int(sent), func(i int, body []byte) error {
		if gjson.GetBytes(body, "data.cause").Str == "record" {
			backlog--
		}
		if seq := gjson.GetBytes(body, "seq").Int(); seq != int64(i+1) {
			return fmt.Errorf("its seq is %d", seq)
		}
		return nil
	})
	if backlog != 0 {
		t.Fatalf("the route has %d events too few for the records", backlog)
	}
}

// drainWithBento times a pipeline that only adds names to each record, from its first event.
func (s *routed) drainWithBento(t *testing.T, backlog []iggytest.Record, results *table) {
	destination := s.create(t)
	resume, p := quiet(), s.launchBento(t, "route.yaml", s.rig.env(destination).With(testbed.Env{"FEED": s.feed}), s.name+"_feed.yaml")
	line := s.watch(t, destination, len(backlog))
	resume()
	named := 0
	last := s.verify(t, destination, len(backlog), func(i int, body []byte) error {
		if checksum := gjson.GetBytes(body, "data.record.checksum").Str; checksum != backlog[i].Checksum {
			return fmt.Errorf("its checksum is %q, not %q", checksum, backlog[i].Checksum)
		}
		if gjson.GetBytes(body, "data.names.stream").Str != "" {
			named++
		}
		return nil
	})
	if named == 0 {
		t.Fatal("Bento has found no stream's name")
	}
	took := line.passed(t, last).Sub(line.passed(t, 0)).Seconds()
	results.add(speedRow, bento, float64(len(backlog))/took)
	results.add(secondsRow, bento, took)
	results.add(cpuRow, bento, float64(p.cpu(t).Microseconds())/float64(len(backlog)))
	results.add(peakRow, bento, p.peak(t))
}

// routeFollow times changes from their commit in Iggy to a webhook.
func (r rig) routeFollow(t *testing.T, results *table) {
	arrivals := make(chan arrival, 1<<16)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		if body, err := io.ReadAll(request.Body); err == nil {
			arrivals <- arrival{body, time.Now()}
		}
	}))
	defer hook.Close()
	s := r.newRouted(t)
	s.addRoute(t, "hook", testbed.Env{"TO": hook.URL, "NATS_SUBJECT_PREFIX": "", "WHERE": `cause == "record"`})
	p := s.start(t)
	for round := range *rounds + 1 {
		resume, gaps, before := quiet(), rand.New(rand.NewPCG(1, uint64(round))), len(history(s.sim).Records)
		for began, next := time.Now(), time.Now(); next.Sub(began) < *window; {
			time.Sleep(time.Until(next))
			s.sim.ChurnResources(1)
			next = next.Add(time.Duration(gaps.ExpFloat64() / *changeRate * float64(time.Second)))
		}
		s.settle(t, p, nil)
		resume()
		var latencies []float64
		for len(arrivals) > 0 {
			a := <-arrivals
			latencies = append(latencies, milliseconds(a.at.Sub(gjson.GetBytes(a.body, "time").Time())))
		}
		if want := len(history(s.sim).Records) - before; len(latencies) != want {
			t.Fatalf("the webhook got %d of %d records", len(latencies), want)
		}
		if round > 0 { // the first warms the broker
			results.add(medianRow, routeColumn, quantile(latencies, 0.5))
			results.add("latency, p99 ms", routeColumn, quantile(latencies, 0.99))
		}
	}
	results.atMost("median latency to a webhook, ms", results.median(medianRow, routeColumn), 25)
}

// routeResume times a restart, which folds a snapshot and five times as many changes.
func (r rig) routeResume(t *testing.T, results *table) {
	const shownRow = "reports of progress"
	s := r.newRouted(t)
	s.sim.Populate(*items)
	s.addRoute(t, "few", testbed.Env{"STREAMS": "first"})
	s.fill(t, func() { steadyChanges(s.sim)(5 * *items) })
	for range (*rounds + 1) / 2 {
		step(t, routeColumn, func(t *testing.T) {
			began, shown, p := time.Now(), map[string]bool{}, testbed.StartBridge(t, s.env)
			s.settle(t, p, func(status connector.Status) {
				if strings.HasSuffix(status.Problem, "%") {
					shown[status.Problem] = true
				}
			})
			results.add(secondsRow, routeColumn, time.Since(began).Seconds())
			results.add(shownRow, routeColumn, float64(len(shown)))
			results.add(peakRow, routeColumn, process(p.PID()).peak(t))
			p.Terminate()
			p.Wait()
		})
	}
	results.atMost("slowest restart, s", results.most(secondsRow, routeColumn), 10)
}

// manyRoutes runs 40 routes, each with its share of a tenth of the items, through a start and another snapshot.
func (r rig) manyRoutes(t *testing.T, results *table) {
	const routes, column = 40, "40 routes"
	s := r.newRouted(t)
	s.sim.Populate(*items / 10)
	for i := range routes {
		s.addRoute(t, fmt.Sprint("team", i), testbed.Env{"STREAMS": fmt.Sprintf("stream-%d,stream-%d", i, i+routes)})
	}
	s.env["BRIDGE_ADMIN_TOKEN"] = "rebuild-it-please"
	p := s.start(t)
	if code, body := p.Post("/rebuild", "rebuild-it-please"); code != http.StatusAccepted {
		t.Fatal(body)
	}
	testbed.Eventually(t, "the second snapshot", func() bool {
		_, body := p.Get("/status")
		return gjson.Get(body, "sinks.0.rebuilds.requested").Int() > 0
	})
	s.sim.CreateStream("after the snapshot")
	s.settle(t, p, nil)
	time.Sleep(*window)
	for range *rounds {
		began, before := time.Now(), process(p.PID()).cpu(t)
		time.Sleep(2 * *window)
		results.add(idleCPURow, column, 100*(process(p.PID()).cpu(t)-before).Seconds()/time.Since(began).Seconds())
	}
	results.add(afterRow, column, process(p.PID()).resident(t))
	results.atMost("peak, MiB", process(p.PID()).peak(t), 256)
	results.atMost(idleCPURow, results.median(idleCPURow, column), 5)
}
