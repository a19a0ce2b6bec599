package nats

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Check tries the connection, the permissions and the destination, on a
// connection of its own, and reports each. It stores and creates nothing.
func (s *sink) Check(ctx context.Context, brokerCheckpoint bool, report func(what string, err error)) {
	l := s.link.another()
	defer l.hangUp()
	err := l.call(ctx, func(_ context.Context, c *session) error { return vetServer(c, brokerCheckpoint) })
	if report("connect to "+strings.Join(l.hosts, ", "), err); err != nil {
		return
	}

	info, err := s.describe(ctx, l)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		report("permission to create "+s.title+", which is missing", l.probe(ctx, s.apiSubject("STREAM.CREATE")))
	case err != nil:
		report("use "+s.title, err)
	default:
		report("use "+s.title, s.vetStream(&info.Config, brokerCheckpoint))
	}
	if info != nil && brokerCheckpoint {
		s.warn(&info.Config)
		_, err := s.readCheckpoint(ctx, l)
		report("read the checkpoint", err)
	} else {
		report("permission to read "+s.title, l.probe(ctx, s.apiSubject("STREAM.MSG.GET")))
	}

	subjects := s.subjectsToProbe()
	if brokerCheckpoint {
		subjects = append(subjects, s.route+s.checkpoint)
	}
	for _, subject := range subjects {
		report("permission to publish on "+subject, l.probe(ctx, subject))
	}
}

// probe checks the right to publish on each subject, with an empty message
// that no stream will store and that the JetStream API cannot act on.
func (l *link) probe(ctx context.Context, subjects ...string) error {
	return l.call(ctx, func(_ context.Context, c *session) (err error) {
		for _, subject := range subjects {
			err = cmp.Or(err, c.conn.PublishMsg(&nats.Msg{Subject: subject, Header: nats.Header{jetstream.ExpectedStreamHeader: {"no.stream"}}}))
		}
		err = cmp.Or(err, c.conn.Flush()) // a denial arrives before the answer to this
		if err = cmp.Or(c.conn.LastError(), err); err != nil {
			return explain(err)
		}
		return nil
	})
}
