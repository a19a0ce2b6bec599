package schema_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"iggybridge/sinks/webhook"
)

func TestTheSampleOfAWebhookIsValid(t *testing.T) {
	t.Parallel()
	posted := make(chan []byte, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		posted <- must(io.ReadAll(r.Body))
	}))
	defer receiver.Close()
	endpoint := func() (webhook.Endpoint, error) { return webhook.Endpoint{URL: receiver.URL}, nil }
	sink := must(webhook.New(webhook.Config{Endpoint: endpoint}))
	defer sink.Close()
	must(sink.SendSample(t.Context(), "/iggy"))
	validate(t, [][]byte{<-posted})
}
