package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"iggybridge/connector/iggy"
	"iggybridge/internal/inspect"
	"iggybridge/internal/settings"
)

// verify compares the named sink with the server, or else each that can be read back.
func verify(ctx context.Context, name string) error {
	s, brokers, err := loadReadable(name, settings.Scope{})
	if err != nil {
		return err
	}
	defer brokers.close()
	client, err := iggy.NewClient(s.Iggy)
	if err != nil {
		return usageError{err}
	}
	defer client.Close()

	var failures []error
	for _, sink := range s.Sinks {
		fmt.Printf("%s:\n", sink)
		var differences int
		if holdsState(sink) {
			differences, err = inspect.VerifyState(ctx, brokers[sink].Scan, client.Reader(), s.Pipeline.Groups.WithParents(), os.Stdout)
		} else {
			differences, err = inspect.VerifyEvents(ctx, brokers[sink].Scan, client.Reader(), os.Stdout)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("cannot verify %s: %w", sink, err))
		} else if differences > 0 {
			failures = append(failures, fmt.Errorf("%s differs from the server", sink))
		}
	}
	return errors.Join(failures...)
}

// tail follows the named sink, or else the first that can be read back.
func tail(ctx context.Context, name string) error {
	s, brokers, err := loadReadable(name, settings.Scope{NoIggy: true})
	if err != nil {
		return err
	}
	defer brokers.close()
	sink, follow := s.Sinks[0], inspect.TailEvents
	if holdsState(sink) {
		follow = inspect.TailState
	}
	if err := follow(ctx, brokers[sink].Scan, os.Stdout); ctx.Err() == nil {
		return err
	}
	return nil
}

func holdsState(sink settings.Sink) bool {
	return sink == settings.NATSKV || sink == settings.KafkaState
}

// loadReadable returns settings with at least one sink, and without stdout.
func loadReadable(name string, scope settings.Scope) (*settings.Settings, brokers, error) {
	errUnreadable := usageError{errors.New("name a sink that can be read back: nats, kafka, nats-kv or kafka-state")}
	var known bool
	if scope.Sink, known = settings.ParseSink(name); name != "" && !known {
		return nil, nil, errUnreadable
	}
	s, err := load(scope)
	if err != nil {
		return nil, nil, err
	}
	if s.Sinks = slices.DeleteFunc(s.Sinks, func(sink settings.Sink) bool { return sink == settings.Stdout }); len(s.Sinks) == 0 {
		return nil, nil, errUnreadable
	}
	brokers, err := newBrokers(s)
	return s, brokers, err
}
