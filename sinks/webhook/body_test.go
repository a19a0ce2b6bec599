package webhook_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"iggybridge/connector"
	"iggybridge/sinks/webhook"
)

func TestABodyReplacesEachEventButSynced(t *testing.T) {
	t.Parallel()
	synced := connector.Message{ID: "synced", Type: "iggy.entity.synced", Body: []byte(`{}`)}
	all := []connector.Message{synced, message(1, "record", `a"b`), message(2, "record", "c"), synced}
	for format, want := range map[webhook.Format]string{
		webhook.CloudEvents: `{"1":"a\"b"}{"2":"c"}`,
		webhook.Batch:       `[{"1":"a\"b"},{"2":"c"}]`,
	} {
		rec := receive(t, nil)
		ok(t, deliver(t, open(t, "", webhook.Config{Format: format, Endpoint: fixed(webhook.Endpoint{URL: rec.URL, Body: "{id: summary}"})}), all))
		got := ""
		for _, r := range rec.got() {
			got += string(r.body)
		}
		if contentType := rec.got()[0].header.Get("Content-Type"); got != want || contentType != "application/json" {
			t.Errorf("%s got %s as %s", format, got, contentType)
		}
	}
}

func TestABodyThatFailsHoldsOnlyFromThatEvent(t *testing.T) {
	t.Parallel()
	rec := receive(t, nil)
	endpoint := webhook.Endpoint{URL: rec.URL, Body: `id == "3" ? before.s3cret : id`}
	sink := open(t, "", webhook.Config{Format: webhook.Batch, Route: "alerts", Endpoint: fixed(endpoint)})
	busy(t, deliver(t, sink, messages(1, 4)), "event 3 ", prefix+"BODY fails on it at 1:", "iggybridge skip alerts")
	if got := rec.got(); len(got) != 1 || string(got[0].body) != `["1","2"]` {
		t.Errorf("got %v", got)
	}
}

func TestHeadersAreDecodedAndMayReplaceTheContentType(t *testing.T) {
	t.Parallel()
	rec := receive(t, nil)
	endpoint := webhook.Endpoint{URL: rec.URL, Headers: "content-type=text/plain,\n X-Key = a+b=%2C%20c,Authorization=Basic abc=,"}
	ok(t, deliver(t, open(t, "", webhook.Config{Endpoint: fixed(endpoint)}), messages(1, 1)))
	header := rec.got()[0].header
	if got := fmt.Sprint(header["Content-Type"], header["X-Key"], header["Authorization"]); got != "[text/plain] [a+b=, c] [Basic abc=]" {
		t.Errorf("got %s", got)
	}
}

func TestAWrongBodyOrHeaderIsNamedAndNotQuoted(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		setting  string
		format   webhook.Format
		endpoint webhook.Endpoint
	}{
		{setting: "HEADERS", endpoint: webhook.Endpoint{Headers: "A=b,s3cret"}},
		{setting: "HEADERS", endpoint: webhook.Endpoint{Headers: "X-Key: s3cret=="}},
		{setting: "HEADERS", endpoint: webhook.Endpoint{Headers: "A=%s3cret"}},
		{setting: "HEADERS", endpoint: webhook.Endpoint{Headers: "A=s3cret%0D%0AB: c"}},
		{setting: "HEADERS", endpoint: webhook.Endpoint{Headers: "webhook-id=s3cret"}},
		{setting: "HEADERS", endpoint: webhook.Endpoint{Headers: "authorization=s3cret", Authorization: "s3cret"}},
		{setting: "BODY", endpoint: webhook.Endpoint{Body: `{"a": s3cret}`}},
		{setting: "BODY", endpoint: webhook.Endpoint{Body: `{"s3cret": event.subject}`}},
		{setting: "BODY", endpoint: webhook.Endpoint{Body: `"s3cret"`}, format: webhook.Discord},
	} {
		c.endpoint.URL = "https://host.test"
		_, err := webhook.New(webhook.Config{Format: c.format, Endpoint: fixed(c.endpoint)})
		mistake, is := errors.AsType[*webhook.SettingError](err)
		if !is || mistake.Setting != c.setting || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestAReasonIsShownUnlessItEchoesASecret(t *testing.T) {
	t.Parallel()
	for answer, shown := range map[string]string{
		`{"text":"Invalid data format","code":6}`:       "Invalid data format",
		`{"error":{"type":"mapper_parsing_exception"}}`: "mapper_parsing_exception",
		"entry too far behind\n":                        "entry too far behind",
		"no such path as walrus":                        "",
		"bad_walr":                                      "",
		`{"message":"Pelican is wrong"}`:                "",
		`{"error":"unknown heron"}`:                     "",
		"xotterx":                                       "",
		"d2FscnVz":                                      "",
	} {
		rec := receive(t, func(_ int, w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusBadRequest)
			_, _ = io.WriteString(w, answer)
		})
		endpoint := webhook.Endpoint{URL: rec.URL + "/walrus", Headers: "X-Key=%70%65lican", Body: `{"key": "heron"}`, Authorization: "otter"}
		want := "HTTP 400 Bad Request: "
		if shown != "" {
			want = "HTTP 400 Bad Request (" + shown + "): "
		}
		busy(t, deliver(t, open(t, "", webhook.Config{Endpoint: fixed(endpoint)}), messages(1, 1)), want)
	}
}

func TestRequestsShrinkToTheRefusedEventAndGrowAgain(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity} {
		var rec *receiver
		rec = receive(t, func(n int, w http.ResponseWriter, _ *http.Request) {
			if n < 3 || strings.Contains(string(rec.got()[n].body), `"id":"400"`) {
				w.WriteHeader(status)
			}
		})
		sink := open(t, rec.URL, webhook.Config{Format: webhook.Batch})
		ok(t, deliver(t, sink, messages(1, 8)))
		busy(t, deliver(t, sink, messages(9, 500)), "take event 400 ")
		sizes := func() (sizes []int) {
			for _, r := range rec.got() {
				sizes = append(sizes, strings.Count(string(r.body), `"specversion"`))
			}
			return sizes
		}
		if got := sizes(); !slices.Equal(got[:4], []int{8, 4, 2, 1}) || slices.Max(got) < 32 {
			t.Errorf("after a %d, got requests of %v", status, got)
		}

		ok(t, deliver(t, sink, messages(401, 500))) // as after a skip
		if got := sizes(); got[len(got)-1] != 100 {
			t.Errorf("after a skip, got requests of %v", got)
		}
	}
}

func TestWhatCameBeforeA410IsStoredFirst(t *testing.T) {
	t.Parallel()
	rec := receive(t, func(n int, w http.ResponseWriter, _ *http.Request) {
		if n > 0 {
			w.WriteHeader(http.StatusGone)
		}
	})
	sink := open(t, rec.URL, webhook.Config{})
	if first, is := errors.AsType[*connector.BusyError](sink.Publish(t.Context(), messages(1, 2))); !is || first.Delivered != 1 {
		t.Fatalf("got %v", first)
	}
	if err := deliver(t, sink, messages(2, 2)); !connector.Stops(err) || rec.ids() != "1 2" {
		t.Errorf("got %v after the events %s", err, rec.ids())
	}
}
