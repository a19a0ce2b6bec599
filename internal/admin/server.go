// Package admin is the bridge's HTTP server for probes, metrics, status and
// rebuild requests, and the client with which the commands ask it.
package admin

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"iggybridge/connector"
)

// A Worker is a pipeline or a route.
type Worker interface {
	Status() connector.Status
}

// A rebuilder is a worker that takes POST /rebuild.
type rebuilder interface {
	Worker
	RequestRebuild() error
	ConfirmRebuild(context.Context) error
}

// confirmTimeout is how long POST /rebuild waits for the checkpoints to hold its request.
const confirmTimeout = 2 * time.Second

// Bridge is what the server reports on. Every field but Pages is required.
type Bridge struct {
	Version, Instance, Source string
	Workers                   []Worker
	Latency                   *Latency
	// Token returns the bearer token for a rebuild, or "" to refuse them all.
	Token  func() (string, error)
	Logger *slog.Logger
	// Pages are served too, each under its [http.ServeMux] pattern.
	Pages map[string]http.Handler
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
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, "ok") })
	routes.HandleFunc("GET /readyz", b.serveReady)
	routes.HandleFunc("GET /status", b.serveStatus)
	routes.Handle("GET /metrics", b.metricsHandler())
	routes.HandleFunc("POST /rebuild", b.serveRebuild)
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
	status := Status{Version: b.Version, Instance: b.Instance, Source: b.Source, Ready: true, IggyLatency: b.Latency.now()}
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

func (b Bridge) serveReady(w http.ResponseWriter, _ *http.Request) {
	var unready []string
	for _, sink := range b.Status().Sinks {
		if !sink.Ready {
			unready = append(unready, strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", sink.Name, sink.Role, sink.Problem), ": "))
		}
	}
	if len(unready) > 0 {
		reply(w, http.StatusServiceUnavailable, unready...)
		return
	}
	reply(w, http.StatusOK, "ok")
}

func (b Bridge) serveStatus(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(b.Status()) // it fails only if the client has gone
}

func (b Bridge) serveRebuild(w http.ResponseWriter, r *http.Request) {
	if code, err := b.authorize(r); err != nil {
		w.Header().Set("WWW-Authenticate", "Bearer")
		reply(w, code, err.Error())
		return
	}
	var (
		pipelines []rebuilder
		refusals  []error
	)
	for _, worker := range b.Workers {
		if pipeline, ok := worker.(rebuilder); ok {
			pipelines, refusals = append(pipelines, pipeline), append(refusals, pipeline.RequestRebuild())
		}
	}
	ctx, cancel := context.WithTimeout(r.Context(), confirmTimeout)
	defer cancel()
	code := http.StatusConflict
	var outcomes []string
	for i, pipeline := range pipelines {
		err := refusals[i]
		if err == nil {
			err = pipeline.ConfirmRebuild(ctx)
		}
		if err == nil || errors.Is(err, context.DeadlineExceeded) { // a busy sink stores the request when it gets to it
			code = http.StatusAccepted
			outcomes = append(outcomes, fmt.Sprintf("sink %s will rebuild", pipeline.Status().Name))
		} else {
			outcomes = append(outcomes, err.Error())
		}
	}
	reply(w, code, outcomes...)
}

func (b Bridge) authorize(r *http.Request) (refusal int, err error) {
	token, err := b.Token()
	if token = strings.TrimSpace(token); err != nil {
		return http.StatusForbidden, err
	} else if token == "" {
		return http.StatusForbidden, errors.New("rebuild requests are off: set BRIDGE_ADMIN_TOKEN")
	}
	scheme, offered, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Digests have one length, so that the time taken tells nothing of the token's.
	want, got := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(strings.TrimSpace(offered)))
	if subtle.ConstantTimeCompare(want[:], got[:]) != 1 || !strings.EqualFold(scheme, "Bearer") {
		return http.StatusUnauthorized, errors.New(`send the header "Authorization: Bearer" with the value of BRIDGE_ADMIN_TOKEN`)
	}
	return 0, nil
}

func reply(w http.ResponseWriter, code int, lines ...string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(code)
	fmt.Fprintln(w, strings.Join(lines, "\n"))
}
