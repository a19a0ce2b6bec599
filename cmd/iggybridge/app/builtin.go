package app

import (
	"cmp"
	"os"
	"slices"

	"iggybridge/cmd/iggybridge/app/config"
	"iggybridge/connector"
	"iggybridge/sinks/kafka"
	"iggybridge/sinks/nats"
	"iggybridge/sinks/stdout"
)

// builtIn is the table of the kinds of sink, to which [Program.Kinds] are added.
var builtIn = []Kind{
	NewKind("nats", func(v config.NATS, in Instance) (connector.Sink, error) {
		return nats.NewEvents(natsConfig(v, in))
	}).asDefault(),
	NewKind("kafka", func(v config.Kafka, in Instance) (connector.Sink, error) {
		return kafka.NewEvents(kafkaConfig(v, v.Topic, in))
	}).asDefault(),
	NewKind("nats-kv", func(v config.NATS, in Instance) (connector.Sink, error) {
		return nats.NewState(natsConfig(v, in))
	}).under("BRIDGE_NATS"),
	NewKind("kafka-state", func(v config.Kafka, in Instance) (connector.Sink, error) {
		return kafka.NewState(kafkaConfig(v, v.StateTopic, in))
	}).under("BRIDGE_KAFKA"),
	NewKind("stdout", func(struct{}, Instance) (connector.Sink, error) {
		return stdout.New(os.Stdout), nil
	}),
}

func (k Kind) asDefault() Kind {
	k.byDefault = true
	return k
}

func (k Kind) under(prefix string) Kind {
	k.prefix = prefix
	return k
}

func natsConfig(v config.NATS, in Instance) nats.Config {
	cfg := v.Config
	cfg.Stream, cfg.SubjectPrefix = cmp.Or(in.place.stream, cfg.Stream), cmp.Or(in.place.subjectPrefix, cfg.SubjectPrefix)
	cfg.Retention, cfg.Logger, cfg.SettingPrefix = max(in.Retention, 0), in.Logger, in.place.settingPrefix
	cfg.RetentionIsDefault, cfg.BrokerPrefix = in.retentionIsDefault, in.brokerPrefix
	return cfg
}

func kafkaConfig(v config.Kafka, topic string, in Instance) kafka.Config {
	cfg := v.Config
	cfg.Topic, cfg.Retention, cfg.Logger = cmp.Or(in.place.topic, topic), in.Retention, in.Logger
	cfg.RetentionIsDefault, cfg.SettingPrefix, cfg.BrokerPrefix = in.retentionIsDefault, in.place.settingPrefix, in.brokerPrefix
	return cfg
}

func (s *setup) refuseSharedTopic() {
	listed := func(name string) bool {
		return slices.ContainsFunc(s.sinks, func(choice sinkChoice) bool { return choice.name == name })
	}
	if v := s.groups["BRIDGE_KAFKA"].values.(*config.Kafka); v.Topic == v.StateTopic && listed("kafka") && listed("kafka-state") {
		s.reader.Fail(&v.StateTopic, "it is the same as %s: each sink needs its own topic", s.reader.Name(&v.Topic))
	}
}
