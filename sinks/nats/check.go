package nats

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// Check tries the connection, the permissions and the destination, on a
// connection of its own, and reports each. It stores and creates nothing.
// Warnings go to the logger.
func (s *sink) Check(ctx context.Context, brokerCheckpoint bool, report func(what string, err error)) {
	mode := fileMode
	if brokerCheckpoint {
		mode = brokerMode
	}
	title := s.names.title
	via := s.client.another()
	defer via.disconnect()

	err := via.vetServer(ctx, mode)
	report("connect to "+via.hosts(), err)
	if err != nil {
		return
	}

	info, err := s.describe(ctx, via)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		err = s.couldCreate(ctx, via)
		report("permission and room to create "+title+", which is missing", err)
	case err != nil:
		report("use "+title, err)
	default:
		err = s.vetStream(&info.Config, mode)
		report("use "+title, err)
		s.warn(&info.Config, mode)
	}

	if info != nil && mode == brokerMode {
		_, err = s.readBrokerState(ctx, via)
		report("read the checkpoint", err)
	} else {
		err = via.probe(ctx, s.apiSubject("STREAM.MSG.GET"))
		report("permission to read "+title, err)
	}

	subjects := s.subjectsToProbe()
	if mode == brokerMode {
		subjects = append(subjects, s.names.viaDomain+s.names.checkpoint)
	}
	for _, subject := range subjects {
		err = via.probe(ctx, subject)
		report("permission to publish on "+subject, err)
	}
}

// CheckRead tries the permissions that a route or a command needs to read the
// feed. The stream need not exist yet.
func (e *Events) CheckRead(ctx context.Context) error {
	via := e.readers.take()
	defer e.readers.put(via)
	subjects := append(e.consumerSubjects(), e.apiSubject("STREAM.INFO"), e.apiSubject("STREAM.MSG.GET"))
	return via.probe(ctx, subjects...)
}
