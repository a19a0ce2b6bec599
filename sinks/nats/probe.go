package nats

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// subjectsToProbe stand for what a writer publishes on once it is active.
func (s *sink) subjectsToProbe() []string {
	if s.names.prefix == "" {
		return nil
	}
	subjects := []string{s.names.viaDomain + s.names.prefix + probeToken}
	if s.loader != nil {
		subjects = append(subjects, s.consumerSubjects()...)
	}
	return subjects
}

// consumerSubjects stand for what a reader publishes on to create a consumer and pull from it.
func (s *sink) consumerSubjects() []string {
	return []string{
		s.apiSubject("CONSUMER.CREATE") + ".probe." + s.names.wildcard(),
		s.apiSubject("CONSUMER.MSG.NEXT") + ".probe",
	}
}

// probe checks the right to publish on each subject.
func (c *client) probe(ctx context.Context, subjects ...string) error {
	return c.call(ctx, func(_ context.Context, conn *connection) error {
		err := conn.sendProbes(subjects)
		if denial := conn.nats.LastError(); denial != nil {
			err = denial
		}
		if err != nil {
			return c.cfg.explain(err)
		}
		return nil
	})
}

// sendProbes sends empty messages that no stream will store and that the JetStream API cannot act on.
func (c *connection) sendProbes(subjects []string) error {
	for _, subject := range subjects {
		probe := &nats.Msg{Subject: subject, Header: nats.Header{jetstream.ExpectedStreamHeader: {"no.stream"}}}
		if err := c.nats.PublishMsg(probe); err != nil {
			return err
		}
	}
	return c.nats.Flush() // a denial arrives before the answer to this
}
