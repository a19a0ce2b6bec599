package client

import (
	"bytes"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
)

func TestATokenThatIsRefusedAtOnceNamesItsCausesAndCostsOneLogin(t *testing.T) {
	sim, client := cluster(t, iggytest.Options{})
	sim.Node(0).Intercept(func(http.ResponseWriter, *http.Request) bool { sim.Node(0).Restart(); return false })
	for logins := 1; logins <= 2; logins++ {
		_, err := client.Reader().Read(t.Context(), latest)
		if !errors.Is(err, errLoginNotHonoured) || errors.Is(err, iggy.ErrRefused) || sim.Node(0).Logins() != logins {
			t.Errorf("got %v after %d logins", err, sim.Node(0).Logins())
		}
	}
}

func TestASpareNodeThatRefusesIsWarnedOfAndLeftAloneUntilItIsNeeded(t *testing.T) {
	spare, _ := cluster(t, iggytest.Options{})
	spare.SetPassword("another")
	var log bytes.Buffer
	sim, client := cluster(t, iggytest.Options{}, func(c *Config) {
		c.Nodes, c.Logger = append(c.Nodes, spare.URLs()...), slog.New(slog.NewTextHandler(&log, nil))
	})
	reader := client.Reader()
	mustRead(t, reader, latest, iggy.OK)
	<-reader.heads
	clear(reader.surveying)
	pause := &client.nodes[1].refusals
	if !pause.paused() && time.Since(reader.surveyedAt) < surveyInterval {
		t.Error("the refusal led to no pause")
	}
	pause.until = time.Now().Add(time.Hour)
	reader.surveyedAt = time.Time{}
	mustRead(t, reader, latest, iggy.OK)
	if len(reader.surveying) > 0 || spare.Node(0).Logins() != 1 {
		t.Errorf("the spare node was asked again, and has checked %d logins", spare.Node(0).Logins())
	}
	if text := log.String(); strings.Count(text, "level=WARN") != 1 || !strings.Contains(text, spare.URLs()[0]) || !strings.Contains(text, "BRIDGE_IGGY_PASSWORD") {
		t.Errorf("want one warning with the node and the cure, got %s", text)
	}

	spare.SetPassword(iggytest.Password)
	sim.Node(0).SetDown(true)
	mustRead(t, reader, latest, iggy.OK)
	if pause.paused() {
		t.Error("the pause outlasted a good answer")
	}
}

func TestAClusterRefusesOnlyIfEveryNodeDoes(t *testing.T) {
	for name, c := range map[string]struct {
		other func(*iggytest.Node)
		want  bool
	}{
		"is down":     {func(n *iggytest.Node) { n.SetDown(true) }, false},
		"is starting": {func(n *iggytest.Node) { n.SetStarting(true) }, false},
		"is busy":     {func(n *iggytest.Node) { n.Intercept(iggytest.Busy) }, false},
		"is as old":   {func(n *iggytest.Node) { n.Intercept(iggytest.TooOld) }, true},
	} {
		sim, client := cluster(t, iggytest.Options{Nodes: 2})
		sim.Node(0).Intercept(iggytest.TooOld)
		c.other(sim.Node(1))
		if _, err := client.Reader().Read(t.Context(), latest); err == nil || errors.Is(err, iggy.ErrRefused) != c.want || !strings.Contains(err.Error(), "0.10") {
			t.Errorf("while the other node %s: got %v", name, err)
		}
	}
}

func TestAPassingBehindCostsAListingOneRequest(t *testing.T) {
	sim, client := cluster(t, iggytest.Options{BehindEvery: 2})
	sim.Populate(8)
	reader, items := client.Reader(), 0
	for q := (iggy.Query{From: iggy.Current, Limit: 1}); items == 0 || q.Token != ""; items++ {
		page := mustRead(t, reader, q, iggy.OK)
		q.Token, q.LogID, q.MinHead = page.Token, page.LogID, page.HeadOp
	}
	if got, want := sim.Node(0).Requests(), 1+items+(items-1)/2; items != len(sim.State()) || got != want {
		t.Errorf("%d items took %d requests, want %d", items, got, want)
	}
}

func TestTheBehindOfARestoredServerEndsAListing(t *testing.T) {
	sim, client := cluster(t, iggytest.Options{})
	reader, backup := client.Reader(), sim.HeadOp()
	sim.CreateStream("second")
	q := iggy.Query{From: iggy.Current, Limit: 1}
	for range 2 {
		page := mustRead(t, reader, q, iggy.OK)
		q.Token, q.LogID, q.MinHead = page.Token, page.LogID, page.HeadOp
		sim.CreateStream("listed, and then lost")
	}
	sim.Restore(backup + 1) // the anchor survives
	var asked atomic.Int32
	sim.Node(0).Intercept(func(http.ResponseWriter, *http.Request) bool {
		if asked.Add(1) > 1 {
			sim.ChurnResources(5) // the next answer would be OK
		}
		return false
	})
	mustRead(t, reader, q, iggy.Behind)
	mustRead(t, reader, q, iggy.OK)
}

func TestAFailedAnswerEndsItsConnection(t *testing.T) {
	for name, fail := range map[string]http.HandlerFunc{
		"an error":       func(w http.ResponseWriter, r *http.Request) { iggytest.Busy(w, r) },
		"an empty error": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
		"an empty page":  func(http.ResponseWriter, *http.Request) {},
	} {
		sim, client := cluster(t, iggytest.Options{})
		var oldGateway sync.Map // the connections that were made before the name moved
		sim.Node(0).Intercept(func(_ http.ResponseWriter, r *http.Request) bool { oldGateway.Store(r.RemoteAddr, true); return false })
		mustRead(t, client.Reader(), latest, iggy.OK)
		sim.Node(0).Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			_, old := oldGateway.Load(r.RemoteAddr)
			if old {
				fail(w, r)
			}
			return old
		})
		if _, err := client.Reader().Read(t.Context(), latest); err == nil {
			t.Fatalf("%s: the connection was not kept while it worked", name)
		}
		mustRead(t, client.Reader(), latest, iggy.OK)
	}
}

func TestTheRecordsBeforeADamagedOneArriveAndTheCursorStays(t *testing.T) {
	sim, client := cluster(t, iggytest.Options{})
	q := after(mustRead(t, client.Reader(), latest, iggy.OK))
	sim.CreateStream("good")
	sim.Append("streams", "stream_created", "\"name\":\"\xff\"")
	sim.CreateStream("held")
	for q, good := range map[iggy.Query]int{q: 1, {From: iggy.Earliest, Limit: iggy.MaxLimit}: 3} {
		page := mustRead(t, client.Reader(), q, iggy.OK)
		if len(page.Records) != good || page.Next != q.After || !page.HasMore || page.Damage == nil || !strings.Contains(page.Damage.Error(), "record of op 4 ") {
			t.Errorf("got %d records, next %q, has_more %t and the damage %v", len(page.Records), page.Next, page.HasMore, page.Damage)
		}
	}
}

func TestAPageThatOneGatewayDamagesIsTakenFromAnotherNode(t *testing.T) {
	sim, client := cluster(t, iggytest.Options{Nodes: 2})
	behind, _ := url.Parse(sim.Node(1).URL())
	sim.Node(0).Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		answer := httptest.NewRecorder()
		httputil.NewSingleHostReverseProxy(behind).ServeHTTP(answer, r)
		_, _ = w.Write(bytes.ReplaceAll(answer.Body.Bytes(), []byte("first"), []byte("\xff")))
		return true
	})
	if page := mustRead(t, client.Reader(), iggy.Query{From: iggy.Earliest, Limit: iggy.MaxLimit}, iggy.OK); page.Damage != nil || len(page.Records) != 2 {
		t.Errorf("got %d records and the damage %v", len(page.Records), page.Damage)
	}
}
