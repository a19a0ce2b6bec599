package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"

	kafkago "github.com/segmentio/kafka-go"

	"iggybridge/connector"
	"iggybridge/sinks/kafka/internal/wire"
)

// create makes the missing topic.
func (p *partition) create(ctx context.Context) error {
	return p.requestCreation(ctx, wire.NewTopic{})
}

// couldCreate only asks whether create would work.
func (p *partition) couldCreate(ctx context.Context) error {
	return p.requestCreation(ctx, wire.NewTopic{DryRun: true})
}

// requestCreation completes the request with the best tuning that the broker allows.
func (p *partition) requestCreation(ctx context.Context, request wire.NewTopic) error {
	controller, creates := p.cluster.Controller()
	if !creates {
		return connector.Refuse("topic %s is missing, and broker %s creates none: create it with %s", p.topic.name, p.cluster.Broker(), p.topic.needs())
	}
	defer controller.Close()

	request.Name = p.topic.name
	request.Replication = p.cfg.Replication
	var untuned wire.Settings
	var rejection *wire.CreationError
	var err error
	for _, tuning := range append(slices.Clone(p.topic.tunings), untuned) {
		request.Settings = maps.Clone(p.topic.required)
		maps.Copy(request.Settings, tuning)
		err = controller.Create(ctx, request)
		if err == nil && !request.DryRun {
			p.cfg.Logger.Info("created the Kafka topic", "topic", request.Name, "settings", request.Settings)
		}
		if !errors.As(err, &rejection) {
			return err
		}
		if !isAgainstPolicy(rejection) {
			break
		}
	}
	return p.adviseOnCreation(err, rejection.Reason)
}

func isAgainstPolicy(err error) bool {
	return wire.HasCode(err, kafkago.PolicyViolation, kafkago.InvalidConfiguration, kafkago.InvalidRequest)
}

// adviseOnCreation adds the cure to a broker's rejection. It returns nil if somebody else has made the topic.
func (p *partition) adviseOnCreation(err error, reason string) error {
	t := p.topic
	switch {
	case wire.HasCode(err, kafkago.TopicAlreadyExists):
		return nil
	case wire.HasCode(err, kafkago.TopicAuthorizationFailed, kafkago.ClusterAuthorizationFailed):
		return connector.Refuse("topic %s is missing: create it with %s, or grant Create on it", t.name, t.needs())
	case wire.HasCode(err, kafkago.InvalidReplicationFactor):
		return connector.Refuse("cannot create topic %s (%s): set %s to fit the cluster", t.name, reason, p.cfg.setting("REPLICATION"))
	case isAgainstPolicy(err) && t.holdsEvents:
		return connector.Refuse("cannot create topic %s (%s): set %s and %s to what the broker allows, or create it in advance with %s",
			t.name, reason, p.cfg.retentionSetting(), p.cfg.setting("REPLICATION"), t.needs())
	case isAgainstPolicy(err), wire.HasCode(err, kafkago.InvalidTopic):
		return connector.Refuse("cannot create topic %s (%s): create it in advance with %s", t.name, reason, t.needs())
	}
	return err
}
