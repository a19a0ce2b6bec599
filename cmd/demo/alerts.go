package main

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/entity"
	"iggybridge/connector/entity/where"
	"iggybridge/connector/event"
	"iggybridge/connector/route"
	"iggybridge/sinks/webhook"
)

// An alertRoute is a route from the feed to a webhook on loopback.
type alertRoute struct {
	*task
	route *route.Route
	// received has what arrives at the webhook, which acknowledges an event once it is taken.
	received chan entity.Event
}

func startAlerts(ctx context.Context, from *broker, start route.Start, expression string) (*alertRoute, error) {
	filter, err := where.Compile(expression)
	if err != nil {
		return nil, err
	}
	a := &alertRoute{received: make(chan entity.Event)}
	receiver := httptest.NewServer(http.HandlerFunc(a.receive))
	endpoint := func() (webhook.Endpoint, error) { return webhook.Endpoint{URL: receiver.URL}, nil }
	sink, err := webhook.New(webhook.Config{Endpoint: endpoint})
	if err != nil {
		receiver.Close()
		return nil, err
	}
	destination := connector.AtLeastOnce(sink, new(memoryStore))
	a.route = route.New(&route.Feed{Reader: from.events}, destination, route.Config{
		Name:     "alerts",
		Source:   "/iggy",
		Instance: "demo",
		Lease:    10 * time.Second,
		Where:    filter,
		Start:    start,
		Logger:   quiet,
	})
	a.task = startTask(ctx, func(ctx context.Context) error {
		defer receiver.Close()
		defer sink.Close()
		return a.route.Run(ctx)
	})
	return a, nil
}

func (a *alertRoute) receive(w http.ResponseWriter, r *http.Request) {
	e, err := readEvent(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	select {
	case a.received <- e:
	case <-r.Context().Done():
	}
}

func readEvent(body io.Reader) (entity.Event, error) {
	message, err := io.ReadAll(body)
	if err != nil {
		return entity.Event{}, err
	}
	envelope, err := event.Decode(message)
	if err != nil {
		return entity.Event{}, err
	}
	return entity.Parse(envelope)
}

// A memoryStore keeps the checkpoint of a route that ends with the demo.
type memoryStore struct{ saved checkpoint.Checkpoint }

func (m *memoryStore) Load() (checkpoint.Checkpoint, error) { return m.saved, nil }

func (m *memoryStore) Save(c checkpoint.Checkpoint) error {
	m.saved = c
	return nil
}
