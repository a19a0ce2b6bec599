package e2e

import (
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"iggybridge/connector/iggy/iggytest"
)

// intercept shows every node's requests to f first, until remove is called.
func (s *site) intercept(f func(http.ResponseWriter, *http.Request) (handled bool)) (remove func()) {
	s.eachNode(func(n *iggytest.Node) { n.Intercept(f) })
	return func() {
		s.eachNode(func(n *iggytest.Node) { n.Intercept(nil) })
	}
}

// refuseListings keeps every bridge from taking a snapshot, until allow is called. A bridge sees that as Iggy's fault.
func (s *site) refuseListings() (allow func()) { return s.intercept(iggytest.BusyForListings) }

// holdListings keeps every listing waiting until release, so that a loss stays unmended and nothing fails.
func (s *site) holdListings() (release func()) {
	released := make(chan struct{})
	s.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if iggytest.IsListing(r) {
			select {
			case <-released:
			case <-r.Context().Done():
			}
		}
		return false
	})
	return sync.OnceFunc(func() { close(released) })
}

// slowListings makes each page of the state hold one item and take 50 ms, until release. begun reports whether a listing has met that.
func (s *site) slowListings() (begun func() bool, release func()) {
	var met atomic.Bool
	release = s.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if iggytest.IsListing(r) {
			met.Store(true)
			query := r.URL.Query()
			query.Set("limit", "1")
			r.URL.RawQuery = query.Encode()
			time.Sleep(50 * time.Millisecond)
		}
		return false
	})
	return met.Load, release
}
