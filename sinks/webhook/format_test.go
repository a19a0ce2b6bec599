package webhook_test

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	cloudevent "github.com/cloudevents/sdk-go/v2/event"
	cloudhttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"iggybridge/connector"
	"iggybridge/sinks/sinktest"
	"iggybridge/sinks/webhook"
)

// events reads a request with the CloudEvents SDK.
func (r request) events(t *testing.T) []cloudevent.Event {
	t.Helper()
	received, err := http.NewRequest(http.MethodPost, "/", bytes.NewReader(r.body))
	ok(t, err)
	if received.Header = r.header; cloudhttp.IsHTTPBatch(r.header) {
		events, err := cloudhttp.NewEventsFromHTTPRequest(received)
		ok(t, err)
		return events
	}
	e, err := cloudhttp.NewEventFromHTTPRequest(received)
	ok(t, err)
	return []cloudevent.Event{*e}
}

func TestAcceptance(t *testing.T) {
	t.Parallel()
	for _, format := range []webhook.Format{webhook.CloudEvents, webhook.Batch} {
		t.Run(string(format), func(t *testing.T) {
			t.Parallel()
			sinktest.Run(t, func(t *testing.T) sinktest.Target {
				rec := receive(t, nil)
				return sinktest.Target{
					Sink: func() connector.Sink { return open(t, rec.URL, webhook.Config{Format: format}) },
					Read: func(context.Context) (read []connector.Message, err error) {
						for _, r := range rec.got() {
							bodies := []json.RawMessage{r.body}
							if format == webhook.Batch {
								bodies = nil
								ok(t, json.Unmarshal(r.body, &bodies))
							}
							for _, body := range bodies {
								read = append(read, connector.Message{Body: body})
							}
						}
						return read, nil
					},
				}
			})
		})
	}
}

func TestStandardReceiversVerifyAndReadEveryFormat(t *testing.T) {
	t.Parallel()
	secrets := []string{"whsec_b2xkIGtleSwgc29vbiB0byBiZSByZXRpcmVk", "whsec_dGhlIG5ldyBrZXkgdGhhdCByZXBsYWNlcyBpdA=="}
	const hostile = "\"a\r\nX-Forged: 1\" </script> \u2028 поток 🦀"
	for _, format := range []webhook.Format{webhook.CloudEvents, webhook.Batch, webhook.Slack, webhook.Discord, webhook.Teams} {
		rec := receive(t, func(_ int, w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) })
		sink := open(t, "", webhook.Config{Format: format, Endpoint: fixed(webhook.Endpoint{URL: rec.URL, Secrets: secrets, Authorization: "Bearer t"})})
		ok(t, deliver(t, sink, []connector.Message{message(1, "record", hostile), message(2, "record", hostile)}))

		var ids []string
		for _, r := range rec.got() {
			for secret, signs := range map[string]bool{secrets[0]: true, secrets[1]: true, "whsec_c3RyYW5nZXI=": false} {
				verifier, err := standardwebhooks.NewWebhook(secret)
				ok(t, err)
				if err := verifier.Verify(r.body, r.header); (err == nil) != signs {
					t.Errorf("%s: verifying with %s gave %v", format, secret, err)
				}
			}
			if r.header.Get("Authorization") != "Bearer t" || r.header.Get("X-Forged") != "" {
				t.Errorf("%s: got the headers %v", format, r.header)
			}
			if format.IsChat() {
				continue
			}
			for _, e := range r.events(t) {
				var data struct{ Summary string }
				ok(t, e.Validate())
				ok(t, e.DataAs(&data))
				if ids = append(ids, e.ID()); data.Summary != hostile {
					t.Errorf("%s: got the summary %q", format, data.Summary)
				}
			}
		}
		if len(rec.got()) == 0 || !format.IsChat() && !slices.Equal(ids, []string{"1", "2"}) {
			t.Errorf("%s: got the events %q", format, ids)
		}
	}
}

func TestABatchKeepsItsLimitsAndItsID(t *testing.T) {
	t.Parallel()
	rec := receive(t, nil)
	sink, all := open(t, rec.URL, webhook.Config{Format: webhook.Batch}), messages(1, 501)
	for i, size := range []int{400 << 10, 400 << 10, 400 << 10, 2 << 20, 1} {
		all = append(all, message(502+i, "record", strings.Repeat("x", size)))
	}
	ok(t, deliver(t, sink, all))
	var counts []int
	next := 1
	for _, r := range rec.got() {
		events := r.events(t)
		for _, e := range events {
			if e.ID() != strconv.Itoa(next) {
				t.Fatalf("got event %s: want %d", e.ID(), next)
			}
			next++
		}
		counts = append(counts, len(events))
	}
	if want := []int{500, 3, 1, 1, 1}; !slices.Equal(counts, want) {
		t.Errorf("got batches of %v: want %v", counts, want)
	}

	ok(t, sink.Publish(t.Context(), all[:500]))
	ok(t, sink.Publish(t.Context(), all[:499]))
	if ids := strings.Fields(rec.ids()); ids[5] != ids[0] || ids[6] == ids[0] || strings.Contains(ids[0], ".") {
		t.Errorf("got the ids %q: want the same for the same events, and for no others", ids)
	}
}
