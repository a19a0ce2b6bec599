package kafka_test

import (
	"testing"

	"iggybridge/connector"
	"iggybridge/internal/test/testbed"
	"iggybridge/sinks/sinktest"
)

func TestAcceptance(t *testing.T) {
	t.Parallel()
	for kind, client := range map[string]func(*site) anySink{
		"events": func(s *site) anySink { return s.events() },
		"state":  func(s *site) anySink { return s.state() },
	} {
		for _, mode := range []string{"broker", "file"} {
			t.Run(kind+" with checkpoint in "+mode, func(t *testing.T) {
				t.Parallel()
				sinktest.Run(t, func(t *testing.T) sinktest.Target {
					s := newSite(t, testbed.Kafka(t))
					target := sinktest.Target{Read: s.messages}
					if mode == "file" {
						target.Sink = func() connector.Sink { return client(s) }
					} else {
						target.Destination = func() connector.Destination { return client(s) }
					}
					return target
				})
			})
		}
	}
}
