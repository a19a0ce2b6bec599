package app

import (
	"os"
	"strings"

	"iggybridge/cmd/iggybridge/app/config"
	"iggybridge/connector"
	"iggybridge/sinks/kafka"
	"iggybridge/sinks/nats"
	"iggybridge/sinks/stdout"
)

// builtIn is the table of the kinds of sink, to which [Program.Kinds] are added.
// No other file of this package tells one broker from another.
var builtIn = []Kind{
	row[config.NATS]{
		name:      "nats",
		byDefault: true,
		newSink: func(v config.NATS, in Instance) (connector.Sink, error) {
			return nats.NewEvents(natsConfig(v, in))
		},
		claims: func(v *config.NATS) []claim {
			return []claim{{space: natsStreams, name: &v.Stream}, {space: natsSubjects, name: &v.SubjectPrefix}}
		},
		newKeeper: func(v config.NATS, in Instance) (brokerKeeper, error) {
			return nats.NewCheckpoints(natsConfig(v, in))
		},
		routeClaims: func(r *config.Route) []claim {
			return []claim{
				{space: natsStreams, name: &r.NATS.Stream},
				{space: natsSubjects, name: &r.NATS.SubjectPrefix, onlyForEvents: true},
			}
		},
	}.kind(),

	row[config.Kafka]{
		name:      "kafka",
		byDefault: true,
		newSink: func(v config.Kafka, in Instance) (connector.Sink, error) {
			return kafka.NewEvents(kafkaConfig(v, v.Topic, in))
		},
		claims: func(v *config.Kafka) []claim {
			return []claim{{space: kafkaTopics, name: &v.Topic}}
		},
		newKeeper: func(v config.Kafka, in Instance) (brokerKeeper, error) {
			return kafka.NewCheckpoints(kafkaConfig(v, v.Topic, in))
		},
		routeClaims: func(r *config.Route) []claim {
			return []claim{{space: kafkaTopics, name: &r.Kafka.Topic}}
		},
	}.kind(),

	row[config.NATS]{
		name:   "nats-kv",
		prefix: "BRIDGE_NATS",
		newSink: func(v config.NATS, in Instance) (connector.Sink, error) {
			return nats.NewState(natsConfig(v, in))
		},
		claims: func(v *config.NATS) []claim {
			return []claim{{space: natsBuckets, name: &v.KVBucket}}
		},
	}.kind(),

	row[config.Kafka]{
		name:   "kafka-state",
		prefix: "BRIDGE_KAFKA",
		newSink: func(v config.Kafka, in Instance) (connector.Sink, error) {
			return kafka.NewState(kafkaConfig(v, v.StateTopic, in))
		},
		claims: func(v *config.Kafka) []claim {
			return []claim{{space: kafkaTopics, name: &v.StateTopic}}
		},
	}.kind(),

	row[struct{}]{
		name:             "stdout",
		checkpointInFile: true,
		newSink: func(struct{}, Instance) (connector.Sink, error) {
			return stdout.New(os.Stdout), nil
		},
	}.kind(),
}

var (
	natsStreams  = &namespace{noun: "stream", covers: isSameName}
	natsBuckets  = &namespace{noun: "bucket", covers: isSameName}
	natsSubjects = &namespace{noun: "subject prefix", covers: func(prefix, other string) bool {
		return strings.HasPrefix(other+".", prefix+".")
	}}
	kafkaTopics = &namespace{noun: "topic", covers: func(topic, other string) bool {
		return other == topic || other == topic+".checkpoint"
	}}
)

func isSameName(name, other string) bool { return name == other }

func natsConfig(v config.NATS, in Instance) nats.Config {
	cfg := v.Config
	cfg.Retention = max(in.Retention, 0) // to NATS, 0 is for ever
	cfg.RetentionIsDefault = in.retentionIsDefault
	cfg.Keys = in.keys
	cfg.Logger = in.Logger
	cfg.BrokerPrefix = in.brokerPrefix
	if in.Route {
		cfg.Stream = in.routeConfig.NATS.Stream
		cfg.SubjectPrefix = in.routeConfig.NATS.SubjectPrefix
		cfg.SettingPrefix = in.routePrefix
	}
	return cfg
}

func kafkaConfig(v config.Kafka, topic string, in Instance) kafka.Config {
	cfg := v.Config
	cfg.Topic = topic
	cfg.Retention = in.Retention
	cfg.RetentionIsDefault = in.retentionIsDefault
	cfg.Keys = in.keys
	cfg.Logger = in.Logger
	cfg.BrokerPrefix = in.brokerPrefix
	if in.Route {
		cfg.Topic = in.routeConfig.Kafka.Topic
		cfg.SettingPrefix = in.routePrefix
	}
	return cfg
}
