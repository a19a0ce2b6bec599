//go:build linux

package bench

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/client"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

// The nodes of a source's simulator.
const (
	frontNode  = iota // the contenders' one, which replays the answers of the other two
	primedNode        // frozen after the first record
	fullNode
)

// A source serves recorded pages. It shows one record until it is released, and then everything.
type source struct {
	*iggytest.Server

	mu      sync.Mutex
	pages   map[request]page
	showing int
	began   time.Time // of the first answer with entries since the release
	unready []string  // the queries of such answers that were not ready-made
}

type request struct {
	node  int
	query string
}

type page struct {
	body  []byte
	empty bool
}

func simulate(t *testing.T, options iggytest.Options) *iggytest.Server {
	options.Seed, options.ResourceCapacity, options.ActivityCapacity = 1, 1<<30, 1<<30
	sim, _ := testbed.Iggy(t, options)
	sim.CreateStream("first")
	return sim
}

func newSource(t *testing.T) *source {
	s := &source{Server: simulate(t, iggytest.Options{Nodes: 3}), pages: map[request]page{}}
	s.Node(primedNode).Freeze()
	s.Node(frontNode).Intercept(s.serve)
	s.show(primedNode)
	return s
}

func (s *source) url() string { return s.Node(frontNode).URL() }

func (s *source) reader(t *testing.T) *client.Reader {
	iggyClient, err := client.NewClient(client.Config{
		Nodes:       []string{s.url()},
		Credentials: func() (client.Credentials, error) { return client.Credentials{Token: iggytest.Token}, nil },
		Timeout:     waitLimit,
	})
	must(t, "make an Iggy client", err)
	t.Cleanup(iggyClient.Close)
	return iggyClient.Reader()
}

func (s *source) show(node int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.showing = node
	s.began = time.Time{}
	s.unready = nil
}

// firstRead returns when a contender's clock starts.
func (s *source) firstRead(t *testing.T) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unready) > 0 {
		t.Fatalf("%d pages were not ready-made, the first for %s: record them with the queries that the contender sends", len(s.unready), s.unready[0])
	}
	return s.began
}

func (s *source) serve(w http.ResponseWriter, r *http.Request) (handled bool) {
	if r.URL.Path != "/metadata/changes" {
		return false
	}
	p, err := s.page(r.URL.RawQuery)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return true
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(p.body)))
	_, _ = w.Write(p.body) // the contender may be gone
	return true
}

func (s *source) page(query string) (p page, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := request{s.showing, query}
	p, ready := s.pages[key]
	if !ready {
		if p, err = s.record(key); err != nil {
			return p, err
		}
		s.pages[key] = p
		if !p.empty {
			s.unready = append(s.unready, query)
		}
	}
	if !p.empty && s.began.IsZero() {
		s.began = time.Now()
	}
	return p, nil
}

func (s *source) record(key request) (page, error) {
	r, err := http.NewRequest(http.MethodGet, s.Node(key.node).URL()+"/metadata/changes?"+key.query, nil)
	if err != nil {
		return page{}, err
	}
	r.Header.Set("Authorization", "Bearer "+iggytest.Token)
	answer, err := http.DefaultClient.Do(r)
	if err != nil {
		return page{}, err
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	if answer.StatusCode != http.StatusOK {
		err = errors.New(string(body))
	}
	return page{body, bytes.Contains(body, []byte(`"records":[],"items":[]`))}, err
}

// recordResourceHistory records the pages in which a new bridge looks for the last resource record, before it lists the state.
func (s *source) recordResourceHistory(t *testing.T) {
	reader := s.reader(t)
	q := iggy.Query{From: iggy.Earliest, Groups: iggy.Resource, Limit: iggy.MaxLimit}
	for {
		p, err := reader.Read(t.Context(), q)
		must(t, "record the resource history", err)
		if !p.HasMore {
			return
		}
		q.From = ""
		q.After = p.Next
	}
}

// newBacklog records the pages of one first record and n more, of every kind. The last op may add a few.
func newBacklog(t *testing.T, n int) (*source, []event.Event) {
	s := newSource(t)
	for len(history(s.Server).Records) <= n {
		s.Churn(1)
	}
	reader, q := s.reader(t), iggy.Query{From: iggy.Earliest, Limit: iggy.MaxLimit}
	for _, node := range []int{primedNode, fullNode} {
		s.show(node)
		for more := true; more; {
			p, err := reader.Read(t.Context(), q)
			must(t, "record the backlog", err)
			q.From, q.After, more = "", p.Next, p.HasMore
		}
	}
	return s, feed(s.Server)
}

func history(sim *iggytest.Server) iggytest.History { return sim.Histories()[0] }

// feed returns the events that a contender owes for the whole log.
func feed(sim *iggytest.Server) []event.Event {
	log := history(sim)
	events := make([]event.Event, len(log.Records))
	for i, r := range log.Records {
		e := event.Change(iggy.Record{
			Op: r.Op, Ordinal: r.Ordinal, Checksum: r.Checksum, Timestamp: r.Timestamp,
			Group: r.Group, Kind: r.Kind, Subject: r.Subject, Raw: r.Raw,
		})
		e.Source, e.LogID, e.Epoch, e.Seq = "/iggy", log.LogID, "benchmark0", uint64(i+1)
		events[i] = e
	}
	return events
}
