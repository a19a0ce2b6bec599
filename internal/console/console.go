// Package console serves the feed's history over HTTP, read-only: as pages under
// /ui/, and as lines of JSON under /api/. All that a page needs is in the binary.
//
// A page is a function from a visit to its content, and a template of the same
// name under templates/. [Pages] lists them all. Package history decides and words
// what the feed can speak for. An open page asks /ui/pulse whether it is still current.
package console

import (
	"cmp"
	"embed"
	"io/fs"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"iggybridge/connector"
	"iggybridge/internal/admin"
	"iggybridge/internal/history"
)

// Config is what a console shows, and to whom.
type Config struct {
	// Cluster is the name that every page bears. Without one, that is the events' source.
	Cluster string
	// Feed is nil for a bridge that writes no feed to a broker. FeedSink names the sink that writes it.
	Feed     connector.FeedReader
	FeedSink string
	Status   func() admin.Status
	// Token returns the secret that lets a viewer in. It is called for each request.
	Token  func() (string, error)
	Logger *slog.Logger
}

type console struct {
	cfg      Config
	guesses  *admin.Guesses
	signOuts signOuts
	// lacksToken means that the token could not be read last time, which is logged only once.
	lacksToken atomic.Bool

	// folds is for answers that hold a state.
	folds *pool
	// follows is for answers that stay open.
	follows *pool
	// peeks is for reads that hold no state.
	peeks *pool
}

//go:embed static templates
var files embed.FS

// Pages returns the console's handlers, by their [http.ServeMux] patterns.
func Pages(cfg Config) map[string]http.Handler {
	c := &console{
		cfg:     cfg,
		guesses: admin.NewGuesses("BRIDGE_VIEW_TOKEN", cfg.Logger),
		folds:   newPool(maxFolds),
		follows: newPool(maxFollows),
		peeks:   newPool(maxPeeks),
	}
	log := c.apiHandler(history.Log, "since", "until", "streams", "groups", "user", "where", "follow", "all", "csv")
	diff := c.apiHandler(history.Diff, "stream", "since", "until", "csv")
	access := c.apiHandler(history.Access, "stream", "topic", "user", "at", "op", "since", "until", "csv")

	routes := http.NewServeMux()
	routes.Handle("GET /api/log", log)
	routes.Handle("GET /api/show", c.apiHandler(history.Show, "stream", "at", "op", "groups", "all"))
	routes.Handle("GET /api/diff", diff)
	routes.Handle("GET /api/access", access)

	routes.Handle("GET /{$}", redirectTo("ui/"))
	routes.Handle("GET /ui", redirectTo("ui/"))
	routes.HandleFunc("GET /ui/", c.serveUnknownPage)
	routes.Handle("GET /ui/{$}", pageHandler(c, "overview", overview))
	routes.Handle("GET /ui/activity", pageHandler(c, "activity", c.activity))
	routes.Handle("GET /ui/timeline", pageHandler(c, "timeline", c.timeline))
	routes.Handle("GET /ui/browse", pageHandler(c, "browse", c.browse))
	routes.Handle("GET /ui/access", pageHandler(c, "access", c.access))
	routes.Handle("GET /ui/compare", pageHandler(c, "compare", c.compare))
	routes.Handle("GET /ui/log.csv", c.download(log))
	routes.Handle("GET /ui/log-without-grants.csv", c.download(log))
	routes.Handle("GET /ui/diff.csv", c.download(diff))
	routes.Handle("GET /ui/access.csv", c.download(access))
	routes.HandleFunc("GET /ui/pulse", c.servePulse)
	routes.HandleFunc("POST /ui/sign-in", c.signIn)
	routes.HandleFunc("POST /ui/sign-out", c.signOut)
	routes.Handle("GET /ui/sign-in", redirectTo(homePage))
	static, _ := fs.Sub(files, "static") // the name is valid
	routes.Handle("GET /ui/static/{file}", http.StripPrefix("/ui/static/", http.FileServerFS(static)))

	handler := secured(http.NewCrossOriginProtection().Handler(routes))
	return map[string]http.Handler{"/{$}": handler, "/ui": handler, "/ui/": handler, "/api/": handler}
}

func (c *console) cluster() string { return cmp.Or(c.cfg.Cluster, c.cfg.Status().Source) }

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

func redirectTo(target string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { redirect(w, target) })
}
