// Package console serves the feed's history over HTTP, read-only: as pages under
// /ui/, and as lines of JSON under /api/. All that a page needs is in the binary.
//
// A page is a function from its address to its content, and a template of the
// same name under templates/. [Pages] lists them all.
package console

import (
	"embed"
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

type console struct {
	cfg Config
	// folds is for answers that hold a state.
	folds pool
	// follows is for answers that stay open.
	follows pool
	// peeks is for reads that hold no state.
	peeks pool
}

//go:embed static templates
var files embed.FS

// Pages returns the console's handlers, by their [http.ServeMux] patterns.
func Pages(cfg Config) map[string]http.Handler {
	c := &console{
		cfg:     cfg,
		folds:   make(pool, maxFolds),
		follows: make(pool, maxFollows),
		peeks:   make(pool, maxPeeks),
	}
	routes := http.NewServeMux()
	routes.Handle("GET /api/log", c.apiHandler(history.Log, "since", "until", "streams", "groups", "user", "where", "follow", "all", "csv"))
	routes.Handle("GET /api/show", c.apiHandler(history.Show, "stream", "at", "op", "groups", "all"))
	routes.Handle("GET /api/diff", c.apiHandler(history.Diff, "stream", "since", "until", "csv"))
	routes.Handle("GET /api/access", c.apiHandler(history.Access, "stream", "topic", "user", "at", "op", "since", "until", "csv"))

	routes.Handle("GET /ui/{$}", pageHandler(c, "overview", overview))
	routes.Handle("GET /ui/activity", pageHandler(c, "activity", c.activity))
	routes.Handle("GET /ui/timeline", pageHandler(c, "timeline", c.timeline))
	routes.Handle("GET /ui/browse", pageHandler(c, "browse", c.browse))
	routes.HandleFunc("GET /ui/news", c.serveNews)
	routes.HandleFunc("POST /ui/sign-in", c.signIn)
	routes.HandleFunc("POST /ui/sign-out", signOut)
	routes.HandleFunc("GET /ui/sign-in", func(w http.ResponseWriter, _ *http.Request) { redirect(w, homePage) })
	static, _ := fs.Sub(files, "static") // the name is valid
	routes.Handle("GET /ui/static/{file}", http.StripPrefix("/ui/static/", http.FileServerFS(static)))

	handler := secured(http.NewCrossOriginProtection().Handler(routes))
	return map[string]http.Handler{"/ui/": handler, "/api/": handler}
}

// contentPolicy allows no inline script or style, and nothing from another origin.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// secured sets the headers and the deadline that every answer has.
func secured(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		// The admin server's deadline suits probes, and is too short for a question.
		deadline := time.Now().Add(queueTime + queryTime + 2*time.Second)
		_ = http.NewResponseController(w).SetWriteDeadline(deadline) // if it cannot be moved, it still bounds the answer
		next.ServeHTTP(w, r)
	})
}

// redirect keeps its target relative, as all links are, so that a proxy can serve the console under a prefix.
func redirect(w http.ResponseWriter, target string) {
	w.Header().Set("Location", target)
	w.WriteHeader(http.StatusSeeOther)
}
