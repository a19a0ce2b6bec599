package kafka

import (
	"strconv"
	"strings"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/sinks/kafka/internal/wire"
)

// A topic says what one of the sink's topics is for.
type topic struct {
	name string
	// holdsEvents is false for a topic of keys, of which only the last values matter.
	holdsEvents bool
	// required are the settings that it must be created with.
	required wire.Settings
	// tunings are further settings, best first. It gets the first that the broker allows, or none.
	tunings []wire.Settings
}

func eventsTopic(name string, retention time.Duration) topic {
	required := wire.Settings{"cleanup.policy": "delete"}
	switch {
	case retention > 0:
		required["retention.ms"] = strconv.FormatInt(max(retention.Milliseconds(), 1), 10)
	case retention < 0:
		required["retention.ms"] = "-1"
	}
	return topic{name: name, holdsEvents: true, required: required}
}

// Kafka never compacts the newest segment, so the segments of these two are
// small. One must still hold the largest message. The second tuning of each is
// within Confluent Cloud's limits.

func stateTopic(name string) topic {
	return topic{
		name:     name,
		required: wire.Settings{"cleanup.policy": "compact"},
		tunings: []wire.Settings{
			{"segment.bytes": "67108864", "segment.ms": "3600000"},
			{"segment.bytes": "67108864", "segment.ms": "14400000"},
		},
	}
}

func checkpointTopic(of string) topic {
	return topic{
		name:     of + ".checkpoint",
		required: wire.Settings{"cleanup.policy": "compact"},
		// The marker of each transaction stays for as long as delete.retention.ms.
		tunings: []wire.Settings{
			{"segment.bytes": "4194304", "segment.ms": "3600000", "delete.retention.ms": "600000"},
			{"segment.bytes": "52428800", "segment.ms": "14400000", "delete.retention.ms": "600000"},
		},
	}
}

// headers go with each of the topic's records.
func (t topic) headers() []wire.Header {
	if !t.holdsEvents {
		return nil
	}
	return []wire.Header{{Name: "content-type", Value: event.ContentType}}
}

// needs names the one setting that a topic made in advance must have.
func (t topic) needs() string { return "cleanup.policy=" + t.required["cleanup.policy"] }

// requireFit refuses settings under which Kafka would drop what the topic is for. Unknown settings pass.
func (t topic) requireFit(found wire.Settings) error {
	policy := found["cleanup.policy"]
	compacts := strings.Contains(policy, "compact")
	unlimited := found["retention.ms"] == "-1" && found["retention.bytes"] == "-1"
	expires := strings.Contains(policy, "delete") && !unlimited
	switch {
	case t.holdsEvents && compacts:
		return connector.Refuse("topic %s is compacted, which would drop events: set its %s, or use another topic", t.name, t.needs())
	case !t.holdsEvents && expires:
		return connector.Refuse("topic %s has cleanup.policy=%s, so its keys would expire: set its %s, or use another topic", t.name, policy, t.needs())
	}
	return nil
}
