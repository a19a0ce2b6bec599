package console

import (
	"bytes"
	"context"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"iggybridge/internal/admin"
)

// A frame is what every page has, even before one has signed in.
type frame struct {
	Title, Cluster string
	// Root leads from the page's folder to /ui/.
	Root string
}

// A visit is one request for a page.
type visit struct {
	Here address
	// Now is in the viewer's zone.
	Now time.Time
	// Notes say what the answer covers, in the words of the commands.
	Notes []string
}

func (v *visit) zone() *time.Location { return v.Now.Location() }

// A view is what the template of a page is given.
type view[Content any] struct {
	frame
	*visit
	Name    string
	Bridge  admin.Status
	Pulse   pulse
	Problem *problem
	Content Content
}

// pageHandler serves a page to those who have signed in, with the template of its name.
// Beside an error, content returns what can be shown all the same.
func pageHandler[Content any](c *console, name string, content func(context.Context, *visit) (Content, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		here := address{page: strings.TrimPrefix(r.URL.Path, "/ui/"), query: r.URL.Query()}
		if here.page == "" {
			here.page = homePage
		}
		if !c.admits(r) {
			c.askToSignIn(w, signInForm{Next: ownPage(here.String())})
			return
		}
		now := time.Now().In(zoneOf(r))
		if fromForm := here.query.Has("rest"); fromForm {
			redirect(w, shareable(here).withFixedTimes(now).String())
			return
		}
		periodMovesWithClock := name == "overview" || name == "activity"
		if !periodMovesWithClock {
			if here.drifts(now) {
				redirect(w, here.withFixedTimes(now).String())
				return
			}
			here = here.withFixedTimes(now) // for the form, in the viewer's zone
		}

		v := view[Content]{frame: frame{Title: titleOf(name, here), Cluster: c.cluster()}, visit: &visit{Here: here, Now: now}, Name: name}
		var err error
		v.Content, err = content(r.Context(), v.visit)
		if err != nil {
			v.Problem = problemOnPage(err, here)
		}
		v.Bridge = c.cfg.Status()
		v.Pulse = c.pulseOf(v.Bridge, now)
		c.render(w, name, v.Problem, v)
	})
}

// titleOf tells tabs apart by what they are about.
func titleOf(name string, here address) string {
	for _, key := range []string{"q", "consumer_group", "topic", "user", "stream", "subject"} {
		if about := here.Get(key); about != "" {
			return sentence(name) + ": " + visible(about)
		}
	}
	return sentence(name)
}

// zoneOf returns the browser's zone, which the script keeps in a cookie, or else UTC.
func zoneOf(r *http.Request) *time.Location {
	cookie, err := r.Cookie("iggybridge_zone")
	if err != nil {
		return time.UTC
	}
	zone, err := time.LoadLocation(cookie.Value)
	if err != nil || zone == time.Local {
		return time.UTC
	}
	return zone
}

func (c *console) serveUnknownPage(w http.ResponseWriter, r *http.Request) {
	depth := strings.Count(strings.TrimPrefix(r.URL.EscapedPath(), "/ui/"), "/")
	page := frame{Title: "No such page", Cluster: c.cluster(), Root: homePage + strings.Repeat("../", depth)}
	c.render(w, "unknown", &problem{Code: http.StatusNotFound}, page)
}

// shareable tidies the address that a form has made. The keys that the form does not
// show come encoded in the one key "rest", since a browser rewrites line breaks in a hidden field.
func shareable(submitted address) address {
	rest, _ := url.ParseQuery(submitted.Get("rest")) // what cannot be read is left out
	result := address{page: submitted.page, query: rest}
	for key := range submitted.query {
		result = result.with(key, submitted.Get(key))
	}
	if result.Get("at") != "" || result.Get("since") != "" {
		result = result.without("op") // a time that is typed takes its place
	}
	return result.without("rest")
}

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(wording).ParseFS(files, "templates/*.html"))
})

// render answers with a template, and with the status code of the problem if there is one.
func (c *console) render(w http.ResponseWriter, name string, p *problem, data any) {
	var page bytes.Buffer
	if err := templates().ExecuteTemplate(&page, name+".html", data); err != nil {
		c.cfg.Logger.Error("a page of the console cannot be made", "page", name, "error", err)
		http.Error(w, "this page cannot be made: the bridge's log says why", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if p != nil {
		p.writeHeader(w)
	}
	_, _ = page.WriteTo(w) // it fails only if the client has gone
}
