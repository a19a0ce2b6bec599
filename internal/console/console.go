// Package console serves the feed's history over HTTP, read-only: as pages under
// /ui/, and as lines of JSON under /api/. All that a page needs is in the binary.
package console

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"time"

	"iggybridge/connector"
	"iggybridge/internal/admin"
	"iggybridge/internal/history"
)

// Config is what a console shows, and to whom.
type Config struct {
	// Feed is nil for a bridge that writes no feed to a broker.
	Feed   connector.FeedReader
	Status func() admin.Status
	// Token returns the secret that lets a viewer in. It is called for each request.
	Token  func() (string, error)
	Logger *slog.Logger
}

// The bounds that keep questions from taking what delivery needs.
const (
	// queryTime is the longest that an answer may take, and queueTime the longest wait for its turn.
	queryTime, queueTime = 30 * time.Second, 8 * time.Second
	// maxItems bounds the state that one answer holds.
	maxItems = 250_000
)

// A pool bounds how many requests of one kind read the feed at once.
type pool chan struct{}

type console struct {
	Config
	// folds is for answers, follows for those that stay open, and peeks for reads that hold no state.
	folds, follows, peeks pool
}

//go:embed static templates
var files embed.FS

// Pages returns the console's handlers, by their [http.ServeMux] patterns.
func Pages(cfg Config) map[string]http.Handler {
	c := &console{Config: cfg, folds: make(pool, 2), follows: make(pool, 1), peeks: make(pool, 4)}
	routes := http.NewServeMux()
	routes.Handle("GET /api/log", c.api(history.Log, "since", "until", "streams", "groups", "where", "follow"))
	routes.Handle("GET /api/show", c.api(history.Show, "stream", "at", "op"))
	routes.Handle("GET /api/access", c.api(history.Access, "stream", "topic", "at", "op"))

	routes.Handle("GET /ui/{$}", c.page("overview", c.overview))
	routes.Handle("GET /ui/activity", c.page("activity", c.activity))
	routes.Handle("GET /ui/timeline", c.page("timeline", c.timeline))
	routes.Handle("GET /ui/browse", c.page("browse", c.browse))
	routes.HandleFunc("GET /ui/news", c.serveNews)
	routes.HandleFunc("POST /ui/sign-in", c.signIn)
	routes.HandleFunc("POST /ui/sign-out", signOut)
	routes.HandleFunc("GET /ui/sign-in", func(w http.ResponseWriter, _ *http.Request) { redirect(w, "./") })
	static, _ := fs.Sub(files, "static") // the name is valid
	routes.Handle("GET /ui/static/{file}", http.StripPrefix("/ui/static/", http.FileServerFS(static)))

	handler := secured(http.NewCrossOriginProtection().Handler(routes))
	return map[string]http.Handler{"/ui/": handler, "/api/": handler}
}

// contentPolicy allows no inline script or style, and nothing from another origin.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func secured(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		// The server's own deadline is for probes. Where it cannot be moved, it still bounds the answer.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(queueTime + queryTime + 2*time.Second))
		next.ServeHTTP(w, r)
	})
}

// redirect keeps its target relative, as all links are, so that a proxy can serve the console under a prefix.
func redirect(w http.ResponseWriter, target string) {
	w.Header().Set("Location", target)
	w.WriteHeader(http.StatusSeeOther)
}

var (
	errBusy    = errors.New("other questions are being answered: try again in a moment")
	errTooSlow = fmt.Errorf("the answer takes more than %s: ask about a shorter time, or use the commands log, show and access, which have no limit", queryTime)
	errNoFeed  = &history.Refusal{Reason: "this bridge writes no feed that can be read back: add nats or kafka to BRIDGE_SINKS"}
)

// query waits for a turn in the pool, and asks within the bounds.
func (c *console) query(ctx context.Context, turns pool, ask func(context.Context, history.Feed) error) error {
	if c.Feed == nil {
		return errNoFeed
	}
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-time.After(queueTime):
		return errBusy
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, queryTime)
	defer cancel()
	err := ask(ctx, history.Feed{Reader: c.Feed, MaxItems: maxItems})
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return errTooSlow
	}
	return err
}

// A problem is why there is no answer, in the form that pages and the API share.
type problem struct {
	Code        int
	Title, Text string
	// Links lead to what can be answered.
	Links []link
}

func problemOf(err error) *problem {
	p := &problem{Text: err.Error()}
	switch {
	case is[*history.WordError](err):
		p.Code, p.Title = http.StatusBadRequest, "That cannot be read"
	case is[*history.NotFoundError](err):
		p.Code, p.Title = http.StatusNotFound, "Nothing has that name"
	case is[*history.Refusal](err), errors.Is(err, history.ErrTooLarge):
		p.Code, p.Title = http.StatusUnprocessableEntity, "The feed cannot show this exactly"
	case errors.Is(err, errBusy):
		p.Code, p.Title = http.StatusTooManyRequests, "The console is busy"
	case errors.Is(err, errTooSlow):
		p.Code, p.Title = http.StatusGatewayTimeout, "That takes too long"
	default:
		p.Code, p.Title = http.StatusBadGateway, "The feed cannot be read"
		p.Text += `. Check the broker with "iggybridge check", and try again`
	}
	return p
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func (p *problem) writeHeader(w http.ResponseWriter) {
	switch p.Code {
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "2")
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.WriteHeader(p.Code)
}

func (p *problem) writeText(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	p.writeHeader(w)
	fmt.Fprintln(w, p.Text)
}
