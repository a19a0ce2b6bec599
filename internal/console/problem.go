package console

import (
	"errors"
	"fmt"
	"net/http"

	"iggybridge/connector/feed"
	"iggybridge/internal/history"
)

// A problem is why there is no answer, in the form that pages and the API share.
type problem struct {
	Code        int
	Title, Text string
	// Links lead to what can be answered.
	Links []link
}

const cureForUntrusted = "If it is from before signing began, ask about a later time. " +
	"If the key is new, add it to BRIDGE_TRUSTED_KEYS_FILE. " +
	`Otherwise the feed may have been altered: run "iggybridge verify"`

func problemOf(err error) *problem {
	p := &problem{Text: err.Error()}
	switch {
	case is[*history.WordError](err):
		p.Code = http.StatusBadRequest
		p.Title = "That cannot be read"
	case is[*history.NotFoundError](err):
		p.Code = http.StatusNotFound
		p.Title = "Nothing has that name"
	case is[*history.Refusal](err), errors.Is(err, history.ErrTooLarge):
		p.Code = http.StatusUnprocessableEntity
		p.Title = "The feed cannot show this exactly"
	case is[*feed.UntrustedError](err):
		p.Code = http.StatusUnprocessableEntity
		p.Title = "An event cannot be trusted"
		p.Text += ". " + cureForUntrusted
	case errors.Is(err, errBusy):
		p.Code = http.StatusTooManyRequests
		p.Title = "The console is busy"
	case errors.Is(err, errTooSlow):
		p.Code = http.StatusGatewayTimeout
		p.Title = "That takes too long"
	default:
		p.Code = http.StatusBadGateway
		p.Title = "The feed cannot be read"
		p.Text += `. Check the broker with "iggybridge check", and try again`
	}
	return p
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// problemOnPage is like problemOf, with links to the nearest questions that have an answer.
func problemOnPage(err error, here address) *problem {
	p := problemOf(err)
	if refusal, ok := errors.AsType[*history.Refusal](err); ok {
		if len(refusal.Nearest) > 0 {
			p.Text = refusal.Reason + ". Choose the nearest moment that is known"
		}
		for _, point := range refusal.Nearest {
			to := here.without("op").withTime(refusedKey(here, refusal), point.Time)
			p.Links = append(p.Links, link{Text: "Go to " + longTime(point.Time), To: to.String()})
		}
		return p
	}
	if missing, ok := errors.AsType[*history.NotFoundError](err); ok {
		for _, name := range missing.Nearest {
			to := here.with(queryKey(missing.Noun), name)
			p.Links = append(p.Links, link{Text: visible(name), To: to.String()})
		}
		return p
	}
	mayPass := !is[*history.WordError](err) && !is[*feed.UntrustedError](err)
	if mayPass {
		p.Links = []link{{Text: "Try again", To: here.String()}}
	}
	return p
}

// refusedKey returns the query key of the time that the feed cannot show.
func refusedKey(here address, refusal *history.Refusal) string {
	switch {
	case here.page == "compare" && !refusal.OfEnd:
		return "since"
	case here.page == "timeline", here.Get("since") != "":
		return "until"
	}
	return "at"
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
	w.Header().Del("Content-Disposition") // a browser shows it, where it would have saved the answer
	p.writeHeader(w)
	fmt.Fprintln(w, p.Text)
}
