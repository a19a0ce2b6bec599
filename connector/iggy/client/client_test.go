package client

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
)

var latest = iggy.Query{From: iggy.Latest, Limit: 1}

func cluster(t *testing.T, options iggytest.Options, changes ...func(*Config)) (*iggytest.Server, *Client) {
	t.Helper()
	sim, err := iggytest.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(sim.Close)
	sim.CreateStream("first")
	cfg := Config{Nodes: sim.URLs(), Logger: slog.New(slog.DiscardHandler)}
	as(Credentials{Username: iggytest.Username, Password: iggytest.Password})(&cfg)
	for _, change := range changes {
		change(&cfg)
	}
	client, err := NewClient(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return sim, client
}

func as(c Credentials) func(*Config) {
	return func(cfg *Config) { cfg.Credentials = func() (Credentials, error) { return c, nil } }
}

func mustRead(t *testing.T, r *Reader, q iggy.Query, want iggy.Status) iggy.Page {
	t.Helper()
	page, err := r.Read(t.Context(), q)
	if err != nil || page.Status != want {
		t.Fatalf("got status %q and error %v, want %q", page.Status, err, want)
	}
	return page
}

func TestReadersShareOneLoginUntilTheNodeForgetsIt(t *testing.T) {
	for _, credentials := range []Credentials{{Username: iggytest.Username, Password: iggytest.Password}, {Token: iggytest.Token}} {
		sim, client := cluster(t, iggytest.Options{}, as(credentials))
		for want := 1; want <= 2; want++ {
			mustRead(t, client.Reader(), latest, iggy.OK)
			mustRead(t, client.Reader(), latest, iggy.OK)
			if got := sim.Node(0).Logins(); got != want {
				t.Errorf("got %d logins, want %d", got, want)
			}
			sim.Node(0).Restart()
		}
	}
}

func TestRefusalsNameTheCure(t *testing.T) {
	right := Credentials{Token: iggytest.Token}
	for cure, c := range map[string]struct {
		credentials Credentials
		arrange     func(*iggytest.Server)
	}{
		"BRIDGE_IGGY_PASSWORD": {Credentials{Username: iggytest.Username, Password: "hunter2"}, func(*iggytest.Server) {}},
		"BRIDGE_IGGY_TOKEN":    {Credentials{Token: "hunter2"}, func(*iggytest.Server) {}},
		"manage_servers":       {right, func(s *iggytest.Server) { s.SetPermitted(false) }},
		"deactivated":          {Credentials{Username: "ada", Password: iggytest.Password}, func(s *iggytest.Server) { s.SetActive(s.CreateUser("ada"), false) }},
		"0.10":                 {right, func(s *iggytest.Server) { s.Node(0).Intercept(iggytest.TooOld) }},
	} {
		sim, client := cluster(t, iggytest.Options{}, as(c.credentials))
		c.arrange(sim)
		_, err := client.Reader().Read(t.Context(), latest)
		if !errors.Is(err, iggy.ErrRefused) || !strings.Contains(err.Error(), cure) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want a refusal that names %s", err, cure)
		}
	}
}

func TestNonsenseIsAFaultToRetry(t *testing.T) {
	elsewhere, _ := cluster(t, iggytest.Options{})
	for want, answer := range map[string]http.HandlerFunc{
		"HTTP 503": func(w http.ResponseWriter, r *http.Request) { iggytest.Busy(w, r) },
		"HTTP 404": func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "<h1>No route</h1>", http.StatusNotFound) },
		"redirects are not followed": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere.Node(0).URL()+r.URL.String(), http.StatusTemporaryRedirect)
		},
		"unexpected EOF": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "5000")
			_, _ = io.WriteString(w, `{"status":"ok","phase":"changes",`)
		},
		"BRIDGE_IGGY_MAX_RESPONSE": func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, strings.Repeat(" ", 4096))
			}
		},
		"*** is echoed": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, fmt.Sprintf(`{"reason":"%s is echoed"}`, r.Header.Get("Authorization")), http.StatusBadGateway)
		},
	} {
		sim, client := cluster(t, iggytest.Options{}, func(c *Config) { c.MaxResponse = 1 << 20 })
		mustRead(t, client.Reader(), latest, iggy.OK)
		sim.Node(0).Intercept(func(w http.ResponseWriter, r *http.Request) bool { answer(w, r); return true })
		if _, err := client.Reader().Read(t.Context(), latest); err == nil || errors.Is(err, iggy.ErrRefused) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a fault that says %q", err, want)
		}
	}
	if n := elsewhere.Node(0).Requests(); n > 0 {
		t.Errorf("%d requests followed the redirect", n)
	}
}

func hang(_ http.ResponseWriter, r *http.Request) bool {
	_, _ = io.Copy(io.Discard, r.Body) // or else the server would not notice the client leaving
	<-r.Context().Done()
	return true
}

func after(p iggy.Page) iggy.Query { return iggy.Query{After: p.Next, Limit: iggy.MaxLimit} }

func TestAReaderLeavesANodeThatCannotServeIt(t *testing.T) {
	for name, impair := range map[string]func(*iggytest.Node){
		"down":         func(n *iggytest.Node) { n.SetDown(true) },
		"hung":         func(n *iggytest.Node) { n.Intercept(hang) },
		"behind":       (*iggytest.Node).Freeze,
		"retains less": func(n *iggytest.Node) { n.SetCapacity(1, 1) },
	} {
		t.Run(name, func(t *testing.T) {
			sim, client := cluster(t, iggytest.Options{Nodes: 2}, func(c *Config) { c.Timeout = time.Hour })
			impair(sim.Node(0))
			sim.CreateStream("second")
			ahead := client.Reader()
			ahead.current = client.nodes[1]
			q := after(mustRead(t, ahead, latest, iggy.OK))
			sim.ChurnResources(5)
			if page := mustRead(t, client.Reader(), q, iggy.OK); len(page.Records) < 5 {
				t.Errorf("got %d records, want at least 5", len(page.Records))
			}
		})
	}
}

func TestAReaderLeavesAStaleHead(t *testing.T) {
	sim, client := cluster(t, iggytest.Options{Nodes: 2})
	reader := client.Reader()
	q := after(mustRead(t, reader, latest, iggy.OK))
	sim.Node(0).Freeze()
	sim.CreateStream("second")
	for deadline := time.Now().Add(time.Minute); len(mustRead(t, reader, q, iggy.OK).Records) == 0; {
		reader.surveyedAt = time.Time{}
		if time.Now().After(deadline) {
			t.Fatal("it stayed with the frozen node")
		}
	}
}

func TestALossIsBelievedOnlyAfterTheOtherNodesHadTheirSay(t *testing.T) {
	sim, client := cluster(t, iggytest.Options{Nodes: 2, ResourceCapacity: 2})
	reader := client.Reader()
	q := after(mustRead(t, reader, latest, iggy.OK))
	sim.ChurnResources(5)
	sim.Node(1).SetDown(true)
	reader.doubtLimit = time.Hour
	if page, err := reader.Read(t.Context(), q); !errors.Is(err, iggy.ErrUndecided) {
		t.Fatalf("got %q and %v while a node is down, want ErrUndecided", page.Status, err)
	}
	reader.doubtLimit = 0
	mustRead(t, reader, q, iggy.Expired)

	sim.Node(1).SetDown(false)
	mustRead(t, client.Reader(), q, iggy.Expired)
	sim.Wipe()
	sim.CreateStream("anew")
	mustRead(t, client.Reader(), q, iggy.Reset)
}

func TestAReaderNeverGoesBackwards(t *testing.T) {
	sim, client := cluster(t, iggytest.Options{})
	mustRead(t, client.Reader(), iggy.Query{From: iggy.Current, Limit: 1, MinHead: sim.HeadOp() + 1}, iggy.Behind)
	mustRead(t, client.Reader(), iggy.Query{From: iggy.Current, Limit: 1, LogID: strings.Repeat("0", 32)}, iggy.Reset)
}
