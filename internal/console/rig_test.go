package console_test

import (
	"html"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	_ "time/tzdata"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/admin"
	"iggybridge/internal/console"
	"iggybridge/internal/test/feedtest"
	"iggybridge/internal/test/memfeed"
	"iggybridge/internal/test/testbed"
)

const viewToken = "let-me-look-please"

func TestMain(m *testing.M) { testbed.Main(m) }

// A rig is a console inside the admin server, on the feed of a simulated Iggy.
type rig struct {
	*feedtest.Bridge
	t         *testing.T
	feed      *memfeed.Feed
	published int
	url       string
	token     atomic.Value
	// zone is the viewer's.
	zone string
}

type worker connector.Status

func (w worker) Status() connector.Status { return connector.Status(w) }

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{Bridge: feedtest.New(t, iggytest.Options{}), t: t, feed: new(memfeed.Feed)}
	r.token.Store(viewToken)
	r.Start()
	r.publish()
	r.serve(r.feed)
	return r
}

func (r *rig) serve(feed connector.FeedReader) {
	quiet, token := slog.New(slog.DiscardHandler), func() (string, error) { return r.token.Load().(string), nil }
	shown := admin.Bridge{Version: "test", Instance: "one", Source: "/iggy", Latency: new(admin.Latency), Token: token, Logger: quiet, Workers: []admin.Worker{
		worker{Name: "nats", Role: connector.Standby, Holder: "two", Ready: true},
		worker{Name: "alerts", Role: connector.Active, CompleteAt: time.Now().Add(-5 * time.Minute), Problem: "the webhook answered 500 <b>"},
	}}
	shown.Pages = console.Pages(console.Config{Cluster: "prod", Feed: feed, FeedSink: "nats", Status: shown.Status, Token: token, Logger: quiet})
	server := httptest.NewUnstartedServer(nil)
	server.Config = admin.NewServer(shown)
	server.Start()
	r.t.Cleanup(server.Close)
	r.url = server.URL
}

// publish lets the console see all that has happened.
func (r *rig) publish() {
	r.Settle()
	events := r.Events()
	r.feed.Append(events[r.published:]...)
	r.published = len(events)
}

// lose has history expire around the creation of the stream "unseen", and returns a time inside the loss.
func (r *rig) lose() string {
	r.Settle()
	r.Stop()
	r.Iggy.CreateStream("unseen")
	inside := time.Now().UTC().Format(time.RFC3339Nano)
	r.Iggy.Node(0).SetCapacity(1, 1)
	r.Iggy.ChangePassword(iggytest.Root, iggytest.Password)
	r.Iggy.Node(0).SetCapacity(1000, 1000)
	r.Start()
	r.publish()
	return inside
}

type answer struct {
	code   int
	header http.Header
	body   string
}

// send follows no redirect. Headers come in pairs.
func (r *rig) send(method, path, body string, headers ...string) answer {
	r.t.Helper()
	request, err := http.NewRequest(method, r.url+path, strings.NewReader(body))
	if err != nil {
		r.t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		r.t.Fatal(err)
	}
	maps.Copy(response.Header, response.Trailer)
	return answer{response.StatusCode, response.Header, string(text)}
}

func (r *rig) get(path string) answer {
	r.t.Helper()
	return r.send(http.MethodGet, path, "", "Authorization", "Bearer "+viewToken, "Cookie", "iggybridge_zone="+r.zone)
}

// open is like get, but leaves the body to be read.
func (r *rig) open(path string) (*http.Response, error) {
	request, err := http.NewRequest(http.MethodGet, r.url+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+viewToken)
	return http.DefaultClient.Do(request)
}

var tags = regexp.MustCompile(`<[^>]*>`)

// text is what a reader sees of a page.
func (a answer) text() string { return html.UnescapeString(tags.ReplaceAllString(a.body, "")) }

// link returns the path of the first link with this text, or "".
func (a answer) link(text string) string {
	match := regexp.MustCompile(`href="([^"]*)"[^>]*>(<bdi>)?` + regexp.QuoteMeta(text)).FindStringSubmatch(a.body)
	if match == nil {
		return ""
	}
	return "/ui/" + html.UnescapeString(match[1])
}

// expect gets a path, whose text must hold each phrase, or lack it if that begins with "!".
func (r *rig) expect(path string, code int, phrases ...string) answer {
	r.t.Helper()
	a := r.get(path)
	if a.code == http.StatusSeeOther {
		a = r.get("/ui/" + a.header.Get("Location"))
	}
	if a.code != code {
		r.t.Fatalf("%s is answered with %d, want %d:\n%s", path, a.code, code, a.text())
	}
	for _, phrase := range phrases {
		if phrase, unwanted := strings.CutPrefix(phrase, "!"); strings.Contains(a.text(), phrase) == unwanted {
			r.t.Errorf("%s: holding %q should be %t:\n%s", path, phrase, !unwanted, strings.Join(strings.Fields(a.text()), " "))
		}
	}
	return a
}
