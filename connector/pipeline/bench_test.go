package pipeline_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/client"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/pipeline"
)

// A discard stores nothing, and counts the messages.
type discard struct{ messages int }

func (*discard) Look(context.Context) (checkpoint.Checkpoint, error) {
	return checkpoint.Checkpoint{}, nil
}
func (*discard) Acquire(context.Context) (connector.Grant, error) {
	return connector.Grant{MaxBatch: 4096}, nil
}

func (d *discard) Commit(_ context.Context, messages []connector.Message, _ checkpoint.Checkpoint) error {
	d.messages += len(messages)
	return nil
}

// replay serves each of the simulator's answers from memory once it has been asked for.
func replay(sim *iggytest.Server) *httptest.Server {
	var answers sync.Map
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, known := answers.Load(r.URL.String())
		if !known {
			asked := check(http.NewRequest(r.Method, sim.Node(0).URL()+r.URL.String(), r.Body))
			asked.Header = r.Header
			answer, err := http.DefaultClient.Do(asked)
			if err != nil {
				panic(err)
			}
			defer answer.Body.Close()
			body = check(io.ReadAll(answer.Body))
			answers.Store(r.URL.String(), body)
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(body.([]byte))))
		_, _ = w.Write(body.([]byte))
	}))
}

// BenchmarkDrain is the core without a broker, for profiles.
func BenchmarkDrain(b *testing.B) {
	sim := check(iggytest.Start(iggytest.Options{ResourceCapacity: 1 << 20, ActivityCapacity: 1 << 20}))
	defer sim.Close()
	sim.Churn(50_000)
	server := replay(sim)
	defer server.Close()
	iggyClient := check(client.NewClient(client.Config{
		Nodes:       []string{server.URL},
		Credentials: func() (client.Credentials, error) { return client.Credentials{Token: iggytest.Token}, nil },
	}))
	defer iggyClient.Close()
	dest := new(discard)
	b.ReportAllocs()
	for b.Loop() {
		cfg := pipeline.Config{From: iggy.Earliest, Until: time.Now(), Logger: slog.New(slog.DiscardHandler)}
		if err := check(pipeline.New(iggyClient.Reader(), dest, cfg)).Run(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(dest.messages), "ns/record")
	b.ReportMetric(float64(dest.messages/b.N), "records")
}
