package webhook_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/sinks/webhook"
)

const (
	prefix = "BRIDGE_ROUTE_ALERTS_"
	// secretPath must be in no output.
	secretPath = "/services/s3cret"
)

// A receiver keeps the requests that reach it.
type receiver struct {
	*httptest.Server
	mu       sync.Mutex
	requests []request
}

type request struct {
	header http.Header
	body   []byte
	at     time.Time
}

// receive starts a server at which answer, unless nil, is given each request's number, from 0.
func receive(t *testing.T, answer func(n int, w http.ResponseWriter, r *http.Request)) *receiver {
	rec := new(receiver)
	rec.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		rec.mu.Lock()
		n := len(rec.requests)
		rec.requests = append(rec.requests, request{r.Header, body, time.Now()})
		rec.mu.Unlock()
		if answer != nil {
			answer(n, w, r)
		}
	}))
	t.Cleanup(rec.Close)
	return rec
}

func (r *receiver) got() []request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests
}

// ids lists the webhook-id of each request.
func (r *receiver) ids() string {
	var ids []string
	for _, request := range r.got() {
		ids = append(ids, request.header.Get("webhook-id"))
	}
	return strings.Join(ids, " ")
}

func fixed(e webhook.Endpoint) func() (webhook.Endpoint, error) {
	return func() (webhook.Endpoint, error) { return e, nil }
}

// open makes a sink for url, unless cfg has an endpoint.
func open(t *testing.T, url string, cfg webhook.Config) *webhook.Sink {
	t.Helper()
	if cfg.SettingPrefix = prefix; cfg.Endpoint == nil {
		cfg.Endpoint = fixed(webhook.Endpoint{URL: url + secretPath})
	}
	sink, err := webhook.New(cfg)
	ok(t, err)
	t.Cleanup(sink.Close)
	return sink
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// busy demands a wait, with an error that says each of these and not the secret.
func busy(t *testing.T, err error, says ...string) time.Duration {
	t.Helper()
	wait, is := errors.AsType[*connector.BusyError](err)
	if !is || strings.Contains(err.Error(), "s3cret") {
		t.Fatalf("got %v: want a wait, and no secret", err)
	}
	for _, text := range says {
		if !strings.Contains(err.Error(), text) {
			t.Fatalf("%q is not in: %v", text, err)
		}
	}
	return wait.Wait
}

func message(id int, cause, summary string) connector.Message {
	data, _ := json.Marshal(map[string]string{"cause": cause, "summary": summary})
	e := event.Event{
		ID: strconv.Itoa(id), Source: "/iggy", Type: "iggy.entity.streams.deleted", Subject: fmt.Sprint("streams/", id),
		LogID: "00112233", Epoch: "e", Seq: uint64(id), Data: data,
	}
	return connector.Message{Type: e.Type, ID: e.ID, Epoch: e.Epoch, Seq: e.Seq, Subject: e.Subject, Body: e.Encode()}
}

// messages have the ids from first to last.
func messages(first, last int) (all []connector.Message) {
	for id := first; id <= last; id++ {
		all = append(all, message(id, "record", "something happened"))
	}
	return all
}

// deliver offers messages as a route does, until all are delivered or the sink has a problem.
func deliver(t *testing.T, sink *webhook.Sink, messages []connector.Message) error {
	for {
		err := sink.Publish(t.Context(), messages)
		pause, is := errors.AsType[*connector.BusyError](err)
		if !is || pause.Err != nil {
			return err
		}
		messages = messages[pause.Delivered:]
		<-time.After(pause.Wait)
	}
}
