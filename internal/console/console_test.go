package console_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/internal/test/memfeed"
	"iggybridge/internal/test/testbed"
)

func (r *rig) signIn(token, next string, headers ...string) answer {
	form := url.Values{"token": {token}}.Encode()
	return r.send(http.MethodPost, "/ui/sign-in?next="+url.QueryEscape(next), form, append(headers, "Content-Type", "application/x-www-form-urlencoded")...)
}

func TestNothingIsShownWithoutTheToken(t *testing.T) {
	r := newRig(t)
	r.Iggy.CreateStream("classified")
	r.publish()
	for _, path := range []string{
		"/ui/", "/ui/activity", "/ui/timeline", "/ui/browse", "/ui/access", "/ui/compare", "/ui/pulse",
		"/ui/log.csv", "/ui/log-without-grants.csv", "/ui/diff.csv", "/ui/access.csv", "/api/log", "/api/show", "/api/diff", "/api/access",
	} {
		r.serve(r.feed) // one that has seen no wrong token, and so does not wait
		for _, header := range [][]string{
			nil, {"Authorization", "Bearer "}, {"Authorization", "Bearer " + viewToken + "x"}, {"Authorization", "Basic " + viewToken},
			{"Cookie", "iggybridge_view=" + viewToken}, {"Cookie", "iggybridge_view=99999999999.00"},
		} {
			a := r.send(http.MethodGet, path+"?token="+viewToken, "", header...)
			if a.code != http.StatusUnauthorized || strings.Contains(a.body, "classified") || strings.Contains(a.body, "alerts") || strings.Contains(a.body, viewToken) {
				t.Errorf("%s with %v is answered with %d:\n%s", path, header, a.code, a.body)
			}
			if policy := a.header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
				t.Errorf("%s has the policy %q", path, policy)
			}
		}
	}
	if a := r.send(http.MethodPost, "/api/show", "", "Authorization", "Bearer "+viewToken); a.code != http.StatusMethodNotAllowed {
		t.Errorf("a POST is answered with %d", a.code)
	}
	r.token.Store("")
	if a, b := r.send(http.MethodGet, "/api/show", "", "Authorization", "Bearer "), r.signIn("", ""); a.code != http.StatusUnauthorized || b.code != a.code {
		t.Errorf("an empty token is answered with %d and %d", a.code, b.code)
	}
}

func TestASessionHoldsNoTokenAndEndsWithIt(t *testing.T) {
	r := newRig(t)
	if a := r.signIn("a guess", ""); a.code != http.StatusUnauthorized || a.header.Get("Set-Cookie") != "" || strings.Contains(a.body, "a guess") {
		t.Errorf("a wrong token is answered with %+v", a)
	}
	if a := r.signIn(viewToken, "", "Sec-Fetch-Site", "cross-site"); a.code != http.StatusForbidden {
		t.Errorf("another site's form is answered with %d", a.code)
	}
	for next, want := range map[string]string{"timeline?q=a+b": "timeline?q=a+b", "//example.com/": "./", "https://example.com/?a": "./?a=", "": "./"} {
		if got := r.signIn(viewToken, next).header.Get("Location"); got != want {
			t.Errorf("%q leads on to %q, want %q", next, got, want)
		}
	}

	cookie, err := http.ParseSetCookie(r.signIn(viewToken, "", "X-Forwarded-Proto", "https").header.Get("Set-Cookie"))
	if err != nil || !cookie.HttpOnly || !cookie.Secure || cookie.SameSite != http.SameSiteLaxMode || strings.Contains(cookie.Value, viewToken) {
		t.Fatalf("the cookie is %v (%v)", cookie, err)
	}
	with := func(value string) int {
		return r.send(http.MethodGet, "/api/show", "", "Cookie", cookie.Name+"="+value).code
	}
	if own, prolonged := with(cookie.Value), with("9"+cookie.Value); own != http.StatusOK || prolonged != http.StatusUnauthorized {
		t.Errorf("the cookie is answered with %d, and with a later end %d", own, prolonged)
	}
	r.token.Store("a new token")
	if code := with(cookie.Value); code != http.StatusUnauthorized {
		t.Errorf("after the token has changed, the cookie is answered with %d", code)
	}
}

func TestTheAPIAnswersInLinesOrSaysWhyNot(t *testing.T) {
	r := newRig(t)
	r.Iggy.CreateTopic(r.Iggy.CreateStream("shop"), "orders", 1)
	inside := r.lose()
	r.expect("/api/show?stream=shop&op=2", http.StatusOK, `{"subject":"streams/0","names":{"stream":"shop"},"item":{`, "!orders")
	r.expect("/api/access?stream=shop&topic=orders", http.StatusOK, `{"user_id":0,"username":"iggy","stream":"shop","can":["read_stream",`)
	r.expect("/api/access?user=iggy&since=1h&csv", http.StatusOK, "user_id,username,stream,topic,can,via,from,to")
	r.expect("/api/diff?since=now", http.StatusOK, "!subject")
	r.expect("/api/diff", http.StatusBadRequest, "since is required")
	r.expect("/api/log?user=Iggy", http.StatusNotFound, `the nearest names are "iggy"`)
	r.expect("/api/log?until=2101-01-01T00:00:00+02:00&since=yesterday", http.StatusOK, "iggy.entity.topics.created")
	r.expect("/ui/timeline?user=Iggy", http.StatusNotFound, "the nearest names are", "!No change matches")
	r.expect("/ui/timeline?since=2001-01-01&until=2001-01-02", http.StatusUnprocessableEntity, "oldest snapshot")
	shown := url.QueryEscape(time.Now().UTC().Format("2 Jan 2006, 15:04:05 UTC"))
	r.expect("/ui/timeline?until="+shown, http.StatusOK, "orders")
	r.expect("/api/log?groups=topics&since=1h", http.StatusOK, "iggy.entity.topics.created", "iggy.entity.gap", "!iggy.entity.streams")
	failing := r.expect("/api/log?where=after.no_such_field%3E0", http.StatusOK, "iggy.entity.gap")
	if notes := failing.header.Values("Iggybridge-Note"); !strings.Contains(strings.Join(notes, " "), "the expression fails") {
		t.Errorf("a filter that fails on every change gave the notes %q", notes)
	}
	r.expect("/api/access?user=iggy&user=ann", http.StatusBadRequest, "user is given more than once")
	r.expect("/api/log?groups=streams&groups=topics", http.StatusOK, "iggy.entity.streams", "iggy.entity.topics")
	r.expect("/api/access?stream=", http.StatusBadRequest, "stream is empty")
	r.expect("/api/access?stream=shop&topic=", http.StatusBadRequest, "topic is empty")
	r.expect("/api/access?at=", http.StatusBadRequest, "at is empty")
	r.expect("/api/show?op=", http.StatusBadRequest, "op is empty")
	r.expect("/api/log?since=tuesday", http.StatusBadRequest, "since is wrong")
	r.expect("/api/log?stream=shop", http.StatusBadRequest, "not a query key")
	r.expect("/api/show?stream=shoe", http.StatusNotFound, `nearest names are "shop"`)
	r.expect("/api/show?at="+inside, http.StatusUnprocessableEntity, "inside a loss")
	r.feed.Fail(errors.New("the broker is down"))
	r.expect("/api/show", http.StatusBadGateway, "the broker is down")
	r.serve(nil)
	r.expect("/api/show", http.StatusUnprocessableEntity, "add nats or kafka")
}

func TestAnAnswerThatBreaksOffDoesNotLookWhole(t *testing.T) {
	r := newRig(t)
	r.Iggy.Churn(100)
	r.publish()
	r.serve(breaking{r.feed})
	response, err := r.open("/api/log")
	if err == nil {
		defer response.Body.Close()
		_, err = io.ReadAll(response.Body)
	}
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("the answer ended with %v", err)
	}
}

// breaking fails at the end of a read of the whole feed.
type breaking struct{ *memfeed.Feed }

func (b breaking) ReadFeed(ctx context.Context, from, to int64, visit func(int64, []byte) error) error {
	err := b.Feed.ReadFeed(ctx, from, to, visit)
	if _, end, _ := b.Offsets(ctx); err == nil && from == 0 && to == end {
		return errors.New("the link broke")
	}
	return err
}

func TestTheAPICanFollow(t *testing.T) {
	r := newRig(t)
	r.Iggy.CreateStream("first")
	r.publish()
	response, err := r.open("/api/log?follow")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	r.Iggy.CreateStream("second")
	r.publish()
	lines := bufio.NewScanner(response.Body)
	for _, want := range []string{"first", "second"} {
		if !lines.Scan() || !strings.Contains(lines.Text(), want) {
			t.Fatalf("got %q (%v), want %s", lines.Text(), lines.Err(), want)
		}
	}
}

// A gate holds back those who come to read a feed, and counts them.
type gate struct {
	connector.FeedReader
	open          chan struct{}
	waiting, came atomic.Int32
}

func (g *gate) Offsets(ctx context.Context) (first, end int64, err error) {
	g.waiting.Add(1)
	<-g.open
	return g.FeedReader.Offsets(ctx)
}

func TestQuestionsTakeTurnsAndHoldUpNothingElse(t *testing.T) {
	r := newRig(t)
	g := &gate{FeedReader: r.feed, open: make(chan struct{})}
	r.serve(g)
	var askers sync.WaitGroup
	for range 6 {
		askers.Go(func() {
			g.came.Add(1)
			if code := r.get("/api/show").code; code != http.StatusOK && code != http.StatusTooManyRequests {
				t.Errorf("a question is answered with %d", code)
			}
		})
	}
	testbed.Eventually(t, "all have asked", func() bool { return g.came.Load() == 6 && g.waiting.Load() >= 2 })
	r.expect("/healthz", http.StatusOK)
	r.expect("/ui/", http.StatusOK, "alerts")
	if reading := g.waiting.Load(); reading != 2 {
		t.Errorf("%d questions read the feed at once", reading)
	}
	close(g.open)
	askers.Wait()
}

func TestAFloodOfQuestionsIsRefusedAndCutsNoProbe(t *testing.T) {
	r := newRig(t)
	g := &gate{FeedReader: r.feed, open: make(chan struct{})}
	r.serve(g)
	const clients, mostAdmitted = 150, 34
	var askers sync.WaitGroup
	var refused atomic.Int32
	for range clients {
		askers.Go(func() {
			response, err := r.open("/api/show")
			if err != nil {
				t.Errorf("a question was cut: %v", err)
				return
			}
			response.Body.Close()
			if response.StatusCode == http.StatusTooManyRequests {
				refused.Add(1)
			}
		})
	}
	testbed.Eventually(t, "the surplus to be refused", func() bool {
		r.expect("/healthz", http.StatusOK)
		return refused.Load() >= clients-mostAdmitted || t.Failed()
	})
	close(g.open)
	askers.Wait()
}

func TestSigningOutEndsThatSessionAndItsCopies(t *testing.T) {
	r := newRig(t)
	signIn := func() string {
		cookie, _, _ := strings.Cut(r.signIn(viewToken, "").header.Get("Set-Cookie"), ";")
		return cookie
	}
	mine, colleagues := signIn(), signIn()
	// The browser must forget the cookie too, since other bridges with this token still take it.
	cleared, err := http.ParseSetCookie(r.send(http.MethodPost, "/ui/sign-out", "", "Cookie", mine).header.Get("Set-Cookie"))
	if err != nil || cleared.MaxAge >= 0 || !strings.HasPrefix(mine, cleared.Name+"=") {
		t.Errorf("signing out sets the cookie %v (%v)", cleared, err)
	}
	for cookie, want := range map[string]int{mine: http.StatusUnauthorized, colleagues: http.StatusOK, signIn(): http.StatusOK} {
		if got := r.send(http.MethodGet, "/ui/", "", "Cookie", cookie).code; got != want {
			t.Errorf("a cookie is answered with %d, want %d", got, want)
		}
	}
}

func TestEveryWayInLeadsToTheConsoleWithinAProxysPath(t *testing.T) {
	r := newRig(t)
	for _, path := range []string{"/", "/ui"} {
		if to := r.get(path).header.Get("Location"); to != "ui/" {
			t.Errorf("%s leads to %q", path, to)
		}
	}
	if back := r.expect("/ui/no/such/page", http.StatusNotFound, "prod").link("Go to the overview"); back != "/ui/./../../" {
		t.Errorf("the way back is %q", back)
	}
}
