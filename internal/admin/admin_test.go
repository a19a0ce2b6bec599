package admin

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"iggybridge/connector"
	"iggybridge/connector/event"
)

type fakePipeline struct {
	status   connector.Status
	requests int
	// unconfirmed is what becomes of a request.
	unconfirmed error
}

func (f *fakePipeline) ConfirmRebuild(context.Context) error { return f.unconfirmed }

func (f *fakePipeline) Status() connector.Status { return f.status }

func (f *fakePipeline) RequestRebuild() error {
	if f.status.Role != connector.Active {
		return errors.New("ask " + f.status.Holder)
	}
	f.requests++
	return nil
}

// active is at an op that a float cannot hold.
func active() *fakePipeline {
	const base = 1 << 60
	return &fakePipeline{status: connector.Status{
		Name: "nats", Role: connector.Active, Ready: true, LogID: "log", OldestOp: base + 1, Op: base + 75, HeadOp: base + 100,
		CompleteAt: time.Now().Add(-time.Hour), LastCommit: time.Unix(1700000000, 0), Commits: 4, CommitTime: 2 * time.Second,
		Messages: map[string]uint64{"change": 7}, Rebuilds: map[event.Reason]uint64{event.Expired: 2}, Errors: map[connector.Cause]uint64{connector.CauseSink: 3},
	}}
}

func standby() *fakePipeline {
	return &fakePipeline{status: connector.Status{Name: "kafka", Role: connector.Standby, Holder: "other", Ready: true, HeadOp: 100}}
}

func bridgeOf(token string, pipelines ...Worker) Bridge {
	return Bridge{
		Version: "v1", Instance: "this", Source: "/iggy", Workers: pipelines, Latency: new(Latency), Logger: slog.New(slog.DiscardHandler),
		Token: func() (string, error) { return token, nil },
	}
}

func ask(b Bridge, method, path, authorization string) (int, string) {
	request, answer := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	request.Header.Set("Authorization", authorization)
	NewServer(b).Handler.ServeHTTP(answer, request)
	return answer.Code, answer.Body.String()
}

func TestReadyNeedsEverySinkAndHealthyNone(t *testing.T) {
	t.Parallel()
	failing := active()
	b := bridgeOf("", failing, standby())
	if code, body := ask(b, "GET", "/readyz", ""); code != http.StatusOK {
		t.Errorf("/readyz answered %d %s", code, body)
	}
	failing.status.Ready, failing.status.Problem = false, "no route"
	if code, body := ask(b, "GET", "/readyz", ""); code != http.StatusServiceUnavailable || body != "nats is active: no route\n" {
		t.Errorf("/readyz answered %d %s", code, body)
	}
	if code, body := ask(b, "GET", "/healthz", ""); code != http.StatusOK {
		t.Errorf("/healthz answered %d %s", code, body)
	}
}

func TestARebuildNeedsTheToken(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		token, method, authorization string
		want                         int
	}{
		{"", "POST", "", http.StatusForbidden},
		{"", "POST", "Bearer ", http.StatusForbidden},
		{"sesame", "POST", "", http.StatusUnauthorized},
		{"sesame", "POST", "Bearer sesam", http.StatusUnauthorized},
		{"sesame", "POST", "Basic sesame", http.StatusUnauthorized},
		{"sesame", "GET", "Bearer sesame", http.StatusMethodNotAllowed},
		{"sesame", "POST", "bearer sesame", http.StatusAccepted},
	} {
		pipeline := active()
		code, body := ask(bridgeOf(c.token, pipeline), c.method, "/rebuild", c.authorization)
		if code != c.want || (pipeline.requests == 1) != (code == http.StatusAccepted) || strings.Contains(body, "sesam") {
			t.Errorf("%+v: answered %d %s after %d requests", c, code, body, pipeline.requests)
		}
	}
}

func TestARebuildIsAcceptedIfAnySinkIsActive(t *testing.T) {
	t.Parallel()
	if code, body := ask(bridgeOf("t", standby()), "POST", "/rebuild", "Bearer t"); code != http.StatusConflict || body != "ask other\n" {
		t.Errorf("a standby answered %d %s", code, body)
	}
	code, body := ask(bridgeOf("t", active(), standby()), "POST", "/rebuild", "Bearer t")
	if code != http.StatusAccepted || body != "sink nats will rebuild\nask other\n" {
		t.Errorf("a mixed bridge answered %d %s", code, body)
	}
}

func TestARebuildIsRefusedByADeposedSinkButNotByABusyOne(t *testing.T) {
	t.Parallel()
	deposed, busy := active(), active()
	deposed.unconfirmed, busy.unconfirmed = errors.New("ask other"), context.DeadlineExceeded
	if code, body := ask(bridgeOf("t", deposed), "POST", "/rebuild", "Bearer t"); code != http.StatusConflict || body != "ask other\n" {
		t.Errorf("a deposed sink answered %d %s", code, body)
	}
	if code, body := ask(bridgeOf("t", busy), "POST", "/rebuild", "Bearer t"); code != http.StatusAccepted || body != "sink nats will rebuild\n" {
		t.Errorf("a busy sink answered %d %s", code, body)
	}
}

func TestMetricsFollowTheStatus(t *testing.T) {
	t.Parallel()
	b := bridgeOf("", active(), standby())
	_, page := ask(b, "GET", "/metrics", "")
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, "iggybridge_") && !strings.Contains(line, `source="/iggy"`) {
			t.Errorf("this does not name its source: %s", line)
		}
	}
	page = strings.ReplaceAll(page, `,source="/iggy"`, "")
	for _, want := range []string{
		`role{role="active",sink="nats"} 1`, `role{role="active",sink="kafka"} 0`, `ready{sink="kafka"} 1`,
		`events_total{kind="change",sink="nats"} 7`, `errors_total{cause="sink",sink="nats"} 3`,
		`rebuilds_total{reason="expired",sink="nats"} 2`, `rebuilds_total{reason="reset",sink="nats"} 0`,
		`commit_duration_seconds_sum{sink="nats"} 2`, `commit_duration_seconds_count{sink="nats"} 4`,
		`last_success_timestamp_seconds{sink="nats"} 1.7e+09`, `lag_ops{sink="nats"} 25`, `lag_seconds{sink="nats"} 36`,
		`expiry_margin_ops{sink="nats"} 75`, `expiry_ratio{sink="nats"} 0.25`,
	} {
		if !strings.Contains(page, "\niggybridge_"+want) {
			t.Errorf("%s is missing", want)
		}
	}
	if strings.Contains(page, `lag_ops{sink="kafka"}`) {
		t.Error("a standby reports a lag")
	}
	if problems, err := testutil.CollectAndLint(collector{b}); err != nil || len(problems) > 0 {
		t.Errorf("the metrics break Prometheus' conventions: %v (%v)", problems, err)
	}
}

func TestTheManualNamesExactlyTheMetricsThatExist(t *testing.T) {
	t.Parallel()
	names := func(text string) (found []string) {
		for _, name := range regexp.MustCompile(`iggybridge_[a-z_]+`).FindAllString(text, -1) {
			found = append(found, strings.TrimSuffix(strings.TrimSuffix(name, "_sum"), "_count"))
		}
		return slices.Compact(slices.Sorted(slices.Values(found)))
	}
	manual, err := os.ReadFile("../../docs/operating.md")
	if err != nil {
		t.Fatal(err)
	}
	_, page := ask(bridgeOf("", active()), "GET", "/metrics", "")
	if got, want := names(string(manual)), names(page); !slices.Equal(got, want) {
		t.Errorf("the manual has %v, want %v", got, want)
	}
}

func serve(t *testing.T, b Bridge) (address string) {
	t.Helper()
	server := httptest.NewUnstartedServer(nil)
	server.Config = NewServer(b)
	server.Start()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestTheClientFindsAServerThatListensEverywhere(t *testing.T) {
	t.Parallel()
	_, port, _ := net.SplitHostPort(serve(t, bridgeOf("", active())))
	for _, host := range []string{"", "0.0.0.0", "[::]"} {
		status, err := FetchStatus(t.Context(), host+":"+port)
		if err != nil || !status.Ready || status.Sinks[0].Op != active().status.Op {
			t.Errorf("%q: got %+v (%v)", host, status, err)
		}
	}
}

func TestAnOversizeOrUnfinishedRequestIsDropped(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for the server's read timeout")
	}
	t.Parallel()
	address := serve(t, bridgeOf("", active()))
	for request, want := range map[string]string{
		"GET /healthz HTTP/1.1\r\nHost: x\r\nPad: " + strings.Repeat("x", 32<<10) + "\r\n\r\n": "HTTP/1.1 431",
		"GET /healthz HTTP/1.1\r\n": "",
	} {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		_, _ = io.WriteString(conn, request)
		answer, err := io.ReadAll(conn)
		conn.Close()
		if errors.Is(err, os.ErrDeadlineExceeded) || !strings.HasPrefix(string(answer), want) {
			t.Errorf("got %.40q (%v), want %q and a hang-up", answer, err, want)
		}
	}
}

func TestIdleClientsNeitherExhaustTheProcessNorStarveAProbe(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(nil)
	server.Config = NewServer(bridgeOf("", active()))
	server.Config.ReadTimeout = 0 // so that only the limit can close a connection
	server.Start()
	t.Cleanup(server.Close)
	address := server.Listener.Addr().String()
	var idle []net.Conn
	for range 3 * maxConnections {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		idle = append(idle, conn)
	}
	probe, err := newRequest(t.Context(), http.MethodGet, address, "/healthz")
	if err != nil {
		t.Fatal(err)
	}
	if code, _, err := send(probe, time.Minute); code != http.StatusOK {
		t.Fatalf("the probe is answered with %d (%v)", code, err)
	}
	deadline := time.Now().Add(time.Minute)
	for i, conn := range idle[:2*maxConnections] {
		_ = conn.SetDeadline(deadline)
		if _, err := conn.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("connection %d is still open", i)
		}
	}
}
