package logbuffer

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
)

// These tests run on the clock of package synctest, so their sleeps take no time.

const pollInterval = 50 * time.Millisecond

// A server has one ring, and one record for each op. A cursor is its op.
type server struct {
	mu                sync.Mutex
	head, capacity    uint64
	requests, records int
	// stuck makes each page promise more and not move.
	stuck bool
}

func (s *server) add(ops uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.head += ops
}

// load adds so many ops every 10 ms, for a while.
func (s *server) load(ops uint64, d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		s.add(ops)
	}
}

func (s *server) requestsIn(d time.Duration) int {
	s.mu.Lock()
	s.requests, s.records = 0, 0
	s.mu.Unlock()
	time.Sleep(d)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

func cursorOf(op uint64) iggy.Cursor { return iggy.Cursor(strconv.FormatUint(op, 10)) }

func (s *server) Read(_ context.Context, q iggy.Query) (iggy.Page, error) {
	time.Sleep(time.Millisecond + rand.N(time.Millisecond))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	page := iggy.Page{Status: iggy.OK, LogID: "log", HeadOp: s.head, OldestOp: s.head - min(s.head, s.capacity) + 1}
	op, _ := strconv.ParseUint(string(q.After), 10, 64)
	if q.From == iggy.Latest {
		op = s.head
	} else if op+1 < page.OldestOp {
		return iggy.Page{Status: iggy.Expired}, nil
	}
	for ; !s.stuck && op < s.head && len(page.Records) < q.Limit; s.records++ {
		op++
		r, err := iggy.ParseRecord(fmt.Appendf(nil, `{"op":%d,"ordinal":0,"checksum":"%032x","timestamp":1,"group":"users","kind":"new","name":%q}`,
			op, op, strings.Repeat("n", 180)))
		if err != nil {
			return page, err
		}
		page.Records = append(page.Records, r)
	}
	page.Next, page.HasMore = cursorOf(op), op < s.head
	return page, nil
}

// A sink checks that it is given every record once and in order.
type sink struct {
	*Reader
	t  *testing.T
	op uint64
}

func newLog(s *server, capacity int) *Log {
	return New(func() connector.Source { return s }, capacity, pollInterval)
}

func newSink(t *testing.T, l *Log, op uint64) *sink {
	s := &sink{Reader: l.Open(func(_, _ uint64) {}), t: t, op: op}
	t.Cleanup(s.Close)
	return s
}

func (s *sink) query() iggy.Query {
	return iggy.Query{After: cursorOf(s.op), Groups: iggy.All, Limit: iggy.MaxLimit, LogID: "log", MinHead: s.op}
}

// step takes one answer, and reports whether it was a page.
func (s *sink) step() bool {
	a, err := s.Poll(s.t.Context(), s.query(), nil)
	for _, r := range a.Records {
		s.op++
		if r.Op != s.op {
			s.t.Errorf("got op %d, want %d", r.Op, s.op)
		}
	}
	return err == nil && a.Status == iggy.OK
}

// reach reports whether the sink got to op before its history expired.
func (s *sink) reach(op uint64) bool {
	for s.op < op {
		if !s.step() {
			return false
		}
	}
	return true
}

func (s *sink) follow() {
	var running sync.WaitGroup
	s.t.Cleanup(running.Wait)
	running.Go(func() {
		s.reach(math.MaxUint64)
		if s.t.Context().Err() == nil {
			s.t.Errorf("history expired after op %d", s.op)
		}
	})
}

func (l *Log) memory() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.used
}

func TestFourSinksAskNoMoreOftenThanOne(t *testing.T) {
	for name, opsPerTick := range map[string]uint64{"idle": 0, "under load": 3} {
		t.Run(name, func(t *testing.T) {
			requests := map[int]int{}
			for _, sinks := range []int{1, 4} {
				synctest.Test(t, func(t *testing.T) {
					s := &server{head: 5000, capacity: 1e6}
					l := newLog(s, 1<<20)
					var loading sync.WaitGroup
					loading.Go(func() { s.load(opsPerTick, 8*time.Second) })
					for i := range sinks {
						newSink(t, l, uint64(i)*777).follow()
						time.Sleep(123 * time.Millisecond)
					}
					time.Sleep(time.Second)
					requests[sinks] = s.requestsIn(5 * time.Second)
					loading.Wait()
				})
			}
			if requests[1] < 90 || requests[4] > requests[1]*21/20 {
				t.Errorf("the requests for each number of sinks are %v", requests)
			}
		})
	}
}

func TestASinkThatIsAwayLosesNothingUntilTheBufferIsFull(t *testing.T) {
	for _, c := range []struct {
		capacity, backlog int
		kept              bool
	}{{16 << 20, 0, true}, {16 << 20, 3900, true}, {1 << 20, 0, false}} {
		synctest.Test(t, func(t *testing.T) {
			s := &server{head: 10_000, capacity: 4000}
			l := newLog(s, c.capacity)
			away := newSink(t, l, s.head-uint64(c.backlog))
			away.step()
			newSink(t, l, s.head).follow()
			s.load(20, 15*time.Second)
			if used := l.memory(); used == 0 || used > c.capacity+64<<10 {
				t.Errorf("%+v: the buffer holds %d bytes", c, used)
			}
			if got := away.reach(s.head); got != c.kept {
				t.Errorf("%+v: it reached op %d of %d", c, away.op, s.head)
			}
		})
	}
}

func TestDrainingAQuietServerTakesNoBuffer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{head: 20_000, capacity: 20_000}
		l := newLog(s, 64<<20)
		slow := newSink(t, l, 0)
		slow.step()
		for newSink(t, l, 0).follow(); slow.op < s.head && slow.step(); time.Sleep(time.Second) {
			if used := l.memory(); used > 0 {
				t.Fatalf("at op %d the buffer holds %d bytes", slow.op, used)
			}
		}
	})
}

func TestASuddenBacklogIsKeptForASinkThatIsAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const wantMemory = 13 << 20
		s := &server{head: 50_000, capacity: 41_000}
		l := newLog(s, 64<<20)
		away := newSink(t, l, s.head)
		away.step()
		s.add(40_000)
		time.Sleep(time.Second)
		if l.memory() > wantMemory || l.memory() < wantMemory*3/4 {
			t.Errorf("the buffer holds %d bytes", l.memory())
		}
		s.add(40_000)
		if !away.reach(s.head) {
			t.Errorf("it reached op %d of %d", away.op, s.head)
		}
	})
}

func TestASinkThatIsDownForGoodLeavesTheOthersTheirShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{head: 100, capacity: 1000}
		l := newLog(s, 4<<20)
		newSink(t, l, s.head).step()
		s.load(20, 15*time.Second)
		late := newSink(t, l, s.head)
		late.step()
		s.load(20, 2*time.Second)
		if !late.reach(s.head) {
			t.Errorf("it reached op %d of %d", late.op, s.head)
		}
	})
}

func TestAStandbyKeepsWhatFollowsTheCheckpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{head: 100, capacity: 1000}
		standby := newSink(t, newLog(s, 16<<20), s.head)
		standby.Watch(standby.query(), standby.op+1)
		if n := s.requestsIn(10 * time.Second); n > 45 {
			t.Errorf("an idle standby asked %d times in 10 s", n)
		}
		s.load(10, 10*time.Second)
		if !standby.reach(s.head) {
			t.Errorf("it reached op %d of %d", standby.op, s.head)
		}
	})
}

func TestAFullBufferIsNotFetchedAgainAndAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{head: 100, capacity: 1e6}
		l := newLog(s, 1<<20)
		newSink(t, l, s.head).step()
		s.load(20, 5*time.Second)
		standby := newSink(t, l, s.head)
		standby.Watch(standby.query(), standby.op+1)
		s.requestsIn(time.Second)
		s.requestsIn(5 * time.Second)
		if s.records > 0 {
			t.Errorf("an idle server sent %d records", s.records)
		}
	})
}

func TestAPageThatDoesNotMoveIsNotAskedForInAHotLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{head: 100, capacity: 1000, stuck: true}
		sink, reads := newSink(t, newLog(s, 1<<20), 50), 0
		for end := time.Now().Add(5 * time.Second); time.Now().Before(end); reads++ {
			_, _ = sink.Read(t.Context(), sink.query())
		}
		if reads > 30 {
			t.Errorf("it asked %d times in 5 s", reads)
		}
	})
}

func TestASinkCanGoBackOverWhatItTookAndCouldNotStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{head: 100, capacity: 100}
		sink := newSink(t, newLog(s, 16<<20), s.head)
		sink.step()
		s.load(5, 2*time.Second)
		sink.reach(s.head)
		cursor := sink.CursorBefore("log", 200)
		sink.op, _ = strconv.ParseUint(string(cursor), 10, 64)
		if sink.op < 100 || sink.op >= 200 || !sink.reach(s.head) {
			t.Errorf("from cursor %q it reached op %d of %d", cursor, sink.op, s.head)
		}
	})
}

func TestAReaderOfTheKnownGroupsGetsNoOthers(t *testing.T) {
	p := page{answer: Answer{Page: iggy.Page{Records: []iggy.Record{{Group: "users"}, {Group: "quotas"}, {Group: "8"}, {Group: "9"}, {Group: "0"}}}}}
	known, _ := p.open(iggy.Query{Groups: iggy.Known})
	all, _ := p.open(iggy.Query{Groups: iggy.All})
	if len(known.Records) != 2 || known.Records[1].Group != "8" || len(all.Records) != 5 || all.Records[1].Group != "quotas" {
		t.Errorf("got %v for the known groups, and %v for all", known.Records, all.Records)
	}
}
