package kafka_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/internal/test/testbed"
	"iggybridge/sinks/kafka"
)

func (s *site) setting(topic, key string) string {
	described, err := s.Admin().DescribeTopicConfigs(s.t.Context(), topic)
	must(s.t, err)
	for _, c := range described[0].Configs {
		if c.Key == key {
			return c.MaybeValue()
		}
	}
	return ""
}

func (s *site) wantSetting(topic, key, want string) {
	s.t.Helper()
	if got := s.setting(topic, key); got != want {
		s.t.Errorf("topic %s has %s=%q, want %q", topic, key, got, want)
	}
}

func TestMissingTopicsAreCreatedAndOthersLeftAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Kafka(t))
	feed := s.cfg.Topic
	s.cfg.Retention = time.Hour
	if must(t, check(t, s.events(), true)); s.exists(feed) || s.exists(feed+".checkpoint") {
		t.Fatal("Check created a topic")
	}
	s.start()
	s.cfg.Retention = time.Minute
	s.start()
	s.cfg.Topic += ".state"
	s.bridge(s.state()).activate()
	s.wantSetting(feed, "retention.ms", "3600000")
	s.wantSetting(feed, "cleanup.policy", "delete")
	s.wantSetting(feed+".checkpoint", "cleanup.policy", "compact")
	s.wantSetting(feed+".checkpoint", "segment.bytes", "4194304")
	s.wantSetting(feed+".state", "cleanup.policy", "compact")
}

func TestTopicsThatWouldLoseDataAreRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, suffix, policy, retention, cure string
		state                                 bool
	}{
		{name: "compacted events", policy: "compact", retention: "-1", cure: "cleanup.policy=delete"},
		{name: "partly compacted events", policy: "compact,delete", retention: "-1", cure: "cleanup.policy=delete"},
		{name: "expiring checkpoint", suffix: ".checkpoint", policy: "delete", retention: "60000", cure: "cleanup.policy=compact"},
		{name: "expiring state", state: true, policy: "compact,delete", retention: "60000", cure: "cleanup.policy=compact"},
		{name: "state kept for ever", state: true, policy: "compact,delete", retention: "-1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, testbed.Kafka(t))
			s.CreateTopic(s.cfg.Topic+c.suffix, map[string]string{"cleanup.policy": c.policy, "retention.ms": c.retention})
			var sink anySink = s.events()
			if c.state {
				sink = s.state()
			}
			_, err := sink.Look(t.Context())
			for _, err := range []error{err, check(t, sink, true)} {
				if c.cure == "" {
					must(t, err)
				} else {
					wantRefusal(t, err, c.cure)
				}
			}
		})
	}
}

func TestTooManyReplicasAreRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Kafka(t))
	s.cfg.Replication = 3
	_, err := s.events().Look(t.Context())
	wantRefusal(t, err, "BRIDGE_KAFKA_REPLICATION")
}

func TestDeadBrokerIsSkippedAndNoRefusal(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Kafka(t))
	dead := testbed.NewProxy(t, s.Brokers()[0])
	dead.SetDown(true)
	s.cfg.Brokers = []string{dead.Addr()}
	if _, err := s.events().Look(t.Context()); err == nil || errors.Is(err, connector.ErrRefused) {
		t.Fatalf("got %v, want an error to retry", err)
	}
	s.cfg.Brokers = append(s.cfg.Brokers, s.Brokers()...)
	_, err := s.events().Look(t.Context())
	must(t, err)
}

func TestEveryMistakeInTheConfigIsNamed(t *testing.T) {
	t.Parallel()
	_, err := kafka.NewEvents(kafka.Config{Brokers: []string{"me:secret@host"}, Topic: "a b", Replication: -2, Compression: "zip", SASL: "ntlm"})
	for _, want := range []string{"BRIDGE_KAFKA_BROKERS", `"a b"`, "-2", "zip", "ntlm", "password"} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %s in it and no secret", err, want)
		}
	}
}
