// Package admin is the bridge's HTTP server for probes, metrics, status and
// requests to rebuild or skip, and the client with which the commands ask it.
package admin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"iggybridge/connector"
	"iggybridge/internal/base/rawjson"
)

// A Worker is a pipeline or a route.
type Worker interface {
	Status() connector.Status
}

// Bridge is what the server reports on. Every field but Pages is required.
type Bridge struct {
	Version, Instance, Source string
	Workers                   []Worker
	Latency                   *Latency
	// Token returns the bearer token for a rebuild or a skip, or "" to refuse them all.
	Token  func() (string, error)
	Logger *slog.Logger
	// Pages are served too, each under its [http.ServeMux] pattern.
	Pages map[string]http.Handler

	guesses *Guesses
}

// Status is the body of /status.
type Status struct {
	Version  string `json:"version"`
	Instance string `json:"instance"`
	Source   string `json:"source"`
	Ready    bool   `json:"ready"`
	// IggyLatency is how long the last request took, or how long an open one has waited.
	IggyLatency time.Duration `json:"iggy_latency_ns"`
	Sinks       []SinkStatus  `json:"sinks"`
}

// SinkStatus is that of a sink or a route.
type SinkStatus struct {
	connector.Status
	// Lag is the time since CompleteAt, by the bridge's clock.
	Lag time.Duration `json:"lag_ns"`
}

// NewServer returns a server that is yet to be given its listener.
func NewServer(b Bridge) *http.Server {
	b.guesses = NewGuesses("BRIDGE_ADMIN_TOKEN", b.Logger)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, "ok") })
	routes.HandleFunc("GET /readyz", b.serveReady)
	routes.HandleFunc("GET /status", b.serveStatus)
	routes.Handle("GET /metrics", b.metricsHandler())
	routes.HandleFunc("POST /rebuild", b.serveRebuild)
	routes.HandleFunc("POST /skip", b.serveSkip)
	for pattern, page := range b.Pages {
		routes.Handle(pattern, page)
	}
	return &http.Server{
		Handler:        http.MaxBytesHandler(routes, 1<<10),
		MaxHeaderBytes: 16 << 10,
		ReadTimeout:    5 * time.Second,
		WriteTimeout:   10 * time.Second,
		IdleTimeout:    2 * time.Minute,
		ConnState:      new(connectionLimit).track,
		ErrorLog:       slog.NewLogLogger(b.Logger.Handler(), slog.LevelWarn),
	}
}

// Status returns what the bridge is doing.
func (b Bridge) Status() Status {
	status := Status{
		Version:     b.Version,
		Instance:    b.Instance,
		Source:      b.Source,
		Ready:       true,
		IggyLatency: b.Latency.current(),
	}
	for _, worker := range b.Workers {
		sink := SinkStatus{Status: worker.Status()}
		if !sink.CompleteAt.IsZero() {
			sink.Lag = time.Since(sink.CompleteAt)
		}
		status.Sinks = append(status.Sinks, sink)
		status.Ready = status.Ready && sink.Ready
	}
	return status
}

func (b Bridge) serveReady(w http.ResponseWriter, r *http.Request) {
	withRoutes, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get("routes"), "true"))
	if err != nil {
		reply(w, http.StatusBadRequest, "routes must be true or false")
		return
	}
	var unready []string
	for _, sink := range b.Status().Sinks {
		isLeftOut := sink.Route && !withRoutes
		if sink.Ready || isLeftOut {
			continue
		}
		line := fmt.Sprintf("%s is %s", sink.Name, sink.Role)
		if sink.Problem != "" {
			line += ": " + sink.Problem
		}
		unready = append(unready, line)
	}
	if len(unready) > 0 {
		reply(w, http.StatusServiceUnavailable, unready...)
		return
	}
	reply(w, http.StatusOK, "ok")
}

func (b Bridge) serveStatus(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	body, _ := json.MarshalIndent(b.Status(), "", "  ") // none of its types can fail
	_, _ = w.Write(append(rawjson.Visible(body), '\n')) // it fails only if the client has gone
}

func reply(w http.ResponseWriter, code int, lines ...string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(code)
	fmt.Fprintln(w, strings.Join(lines, "\n"))
}
