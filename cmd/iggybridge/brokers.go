package main

import (
	"context"
	"errors"
	"log/slog"

	"iggybridge/connector"
	"iggybridge/internal/settings"
	"iggybridge/sinks/kafka"
	"iggybridge/sinks/nats"
)

// A broker is any sink but stdout.
type broker interface {
	connector.Destination
	connector.AuditedSink
	Check(ctx context.Context, brokerCheckpoint bool, report func(what string, err error))
	Scan(ctx context.Context, follow bool, visit func(connector.Message) error) error
	Close()
}

type brokers map[settings.Sink]broker

// newBrokers does not connect.
func newBrokers(s *settings.Settings) (brokers, error) {
	all := brokers{}
	var mistakes []error
	for _, sink := range s.Sinks {
		log := slog.With("sink", sink)
		s.NATS.Logger, s.Kafka.Logger, s.KafkaState.Logger = log, log, log
		var err error
		switch sink {
		case settings.NATS:
			all[sink], err = nats.NewEvents(s.NATS)
		case settings.NATSKV:
			all[sink], err = nats.NewState(s.NATS)
		case settings.Kafka:
			all[sink], err = kafka.NewEvents(s.Kafka)
		case settings.KafkaState:
			all[sink], err = kafka.NewState(s.KafkaState)
		}
		mistakes = append(mistakes, err)
	}
	if err := errors.Join(mistakes...); err != nil {
		return nil, usageError{err}
	}
	return all, nil
}

func (all brokers) close() {
	for _, b := range all {
		b.Close()
	}
}
