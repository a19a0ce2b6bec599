package wire

import (
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/describeconfigs"
)

// Settings are the configuration of a topic or a broker, by Kafka's names.
type Settings map[string]string

// Number is zero for a setting that is unknown.
func (s Settings) Number(name string) int {
	n, _ := strconv.Atoi(s[name])
	return n
}

// Retention is zero where it is for ever, or unknown.
func (s Settings) Retention() time.Duration {
	const longestMs = math.MaxInt64 / int64(time.Millisecond)
	ms, _ := strconv.ParseInt(s["retention.ms"], 10, 64)
	if ms < 0 || ms > longestMs {
		return 0
	}
	return milliseconds(ms)
}

// Kafka's kinds of things that have settings.
const (
	topicResource  = 2
	brokerResource = 4
)

// TopicSettings returns nil if they are hidden.
func (c *Cluster) TopicSettings(ctx context.Context, topic string) (Settings, error) {
	found, err := c.conn.settingsOf(ctx, topicResource, topic)
	return found, c.cfg.topicError(describeConfigs, topic, err)
}

// BrokerSettings returns those of one broker, or nil. Few users may see them, and hosted services show few.
func (c *Cluster) BrokerSettings(ctx context.Context) Settings {
	if len(c.brokers) == 0 {
		return nil
	}
	id := slices.Min(slices.Collect(maps.Keys(c.brokers)))
	conn := connection{cfg: c.cfg, broker: c.brokers[id]}
	defer conn.close()
	found, _ := conn.settingsOf(ctx, brokerResource, strconv.Itoa(int(id)))
	return found
}

// settingsOf returns nil if the ACLs hide them, or the broker tells none.
func (c *connection) settingsOf(ctx context.Context, resource int8, name string) (Settings, error) {
	if err := c.ready(ctx); err != nil {
		return nil, err
	}
	if !c.versions.has(protocol.DescribeConfigs) {
		return nil, nil
	}
	answer, err := call[*describeconfigs.Response](ctx, c, &describeconfigs.Request{
		Resources: []describeconfigs.RequestResource{{ResourceType: resource, ResourceName: name}},
	})
	if err != nil {
		return nil, err
	}
	if len(answer.Resources) != 1 {
		return nil, errMalformed
	}
	err = errorOf(answer.Resources[0].ErrorCode)
	if HasCode(err, kafkago.TopicAuthorizationFailed, kafkago.ClusterAuthorizationFailed) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	found := Settings{}
	for _, entry := range answer.Resources[0].ConfigEntries {
		found[entry.ConfigName] = entry.ConfigValue
	}
	return found, nil
}
