package admin

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// A skipper is a worker that takes POST /skip.
type skipper interface {
	Worker
	Skip(context.Context) (id string, err error)
}

// skipTimeout is how long POST /skip waits for a request to the route's receiver that is under way.
const skipTimeout = 5 * time.Second

func (b Bridge) serveSkip(w http.ResponseWriter, r *http.Request) {
	if !b.admits(w, r) {
		return
	}
	name := r.URL.Query().Get("route")
	var names []string
	for _, worker := range b.Workers {
		route, isRoute := worker.(skipper)
		if !isRoute {
			continue
		}
		names = append(names, route.Status().Name)
		if strings.EqualFold(route.Status().Name, name) {
			skip(w, r, route)
			return
		}
	}
	reply(w, http.StatusNotFound, fmt.Sprintf("this bridge has no route %.80q: its routes are [%s]", name, strings.Join(names, ", ")))
}

func skip(w http.ResponseWriter, r *http.Request, route skipper) {
	ctx, cancel := context.WithTimeout(r.Context(), skipTimeout)
	defer cancel()
	name := route.Status().Name
	id, err := route.Skip(ctx)
	if err != nil {
		reply(w, http.StatusConflict, fmt.Sprintf("route %s skips nothing, since %v", name, err))
		return
	}
	reply(w, http.StatusAccepted, fmt.Sprintf("route %s skips event %s", name, id))
}
