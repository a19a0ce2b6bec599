package console

import (
	"bytes"
	"context"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"iggybridge/internal/admin"
)

// A view is what the template of a page is given.
type view[Content any] struct {
	Name    string
	Bridge  admin.Status
	Here    address
	Problem *problem
	Content Content
}

// pageHandler serves a page to those who have signed in, with the template of its name.
// Beside an error, content returns what can be shown all the same.
func pageHandler[Content any](c *console, name string, content func(context.Context, address) (Content, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		here := address{page: strings.TrimPrefix(r.URL.Path, "/ui/"), query: r.URL.Query()}
		if here.page == "" {
			here.page = homePage
		}
		if !c.admits(r) {
			c.askToSignIn(w, signInForm{Next: ownPage(here.String())})
			return
		}
		if fromForm := here.query.Has("rest"); fromForm {
			redirect(w, shareable(here).String())
			return
		}

		v := view[Content]{Name: name, Bridge: c.cfg.Status(), Here: here}
		var err error
		v.Content, err = content(r.Context(), here)
		if err != nil {
			v.Problem = problemOnPage(err, here)
		}
		c.render(w, name, v.Problem, v)
	})
}

// shareable tidies the address that a form has made. The keys that the form does not
// show come encoded in the one key "rest", since a browser rewrites line breaks in a hidden field.
func shareable(submitted address) address {
	rest, _ := url.ParseQuery(submitted.Get("rest")) // what cannot be read is left out
	result := address{page: submitted.page, query: rest}
	for key := range submitted.query {
		result = result.with(key, submitted.Get(key))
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
