package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/segmentio/kafka-go/compress"

	"iggybridge/sinks/kafka/internal/wire"
)

// maxBatchBytes is the largest batch of several records. It is within Kafka's default limit.
const maxBatchBytes = 1 << 20

// uncompressed is for the checkpoint topic, and for a partition that is only checked.
const uncompressed = compress.None

// A partition is partition 0 of one of the sink's topics, with what is known of its settings.
type partition struct {
	cfg     *Config
	topic   topic
	cluster *wire.Cluster
	wire    *wire.Partition

	// limit is the topic's max.message.bytes, or zero if the ACLs hide it.
	limit int
	// retention is the topic's retention.ms, or zero if that is for ever or hidden.
	retention time.Duration
	// batchBytes is the size up to which records share a batch.
	batchBytes int
	// warned is set once open has warned of the settings.
	warned bool
}

func newPartition(cfg *Config, cluster *wire.Cluster, t topic, compression compress.Compression) *partition {
	format := wire.Format{Compression: compression, Headers: t.headers()}
	return &partition{cfg: cfg, topic: t, cluster: cluster, wire: cluster.Partition(t.name, format)}
}

// open creates the topic if it is missing, checks its settings, and waits for its leader.
func (p *partition) open(ctx context.Context) error {
	return wire.Retry(ctx, wire.RetryLimit, wire.IsUnsettled, func() error { return p.openOnce(ctx) })
}

func (p *partition) openOnce(ctx context.Context) error {
	err := p.wire.Locate(ctx)
	if wire.IsMissing(err) {
		if err := p.create(ctx); err != nil {
			return err
		}
		return err // so that the next try finds it
	}
	if err != nil {
		return err
	}
	if err := p.wire.Permit(wire.Read, wire.Write); err != nil {
		return err
	}
	settings, err := p.inspect(ctx)
	if err != nil {
		return err
	}
	if !p.warned {
		p.warned = true
		p.warnOf(settings)
	}
	if _, err := p.wire.End(ctx); err != nil { // fails until the leader knows that it is one
		return err
	}
	return p.wire.RequireBatches(p.cfg.compression())
}

// inspect reads the topic's settings anew, and refuses unfit ones. They are nil if they are hidden.
func (p *partition) inspect(ctx context.Context) (wire.Settings, error) {
	found, err := p.cluster.TopicSettings(ctx, p.topic.name)
	if err != nil {
		return nil, err
	}
	p.limit = found.Number("max.message.bytes")
	p.retention = found.Retention()
	p.batchBytes = maxBatchBytes
	if p.limit != 0 {
		p.batchBytes = min(p.limit, maxBatchBytes)
	}
	return found, p.topic.requireFit(found)
}

// warnOf names settings that are not what the user would expect.
func (p *partition) warnOf(found wire.Settings) {
	if found == nil {
		p.cfg.Logger.Warn("cannot check the Kafka topic's settings without the DescribeConfigs permission",
			"topic", p.topic.name, "needs", p.topic.needs())
		return
	}
	wanted := p.topic.required["retention.ms"]
	actual := found["retention.ms"]
	chosen := wanted != "" && !p.cfg.RetentionIsDefault
	if chosen && actual != "" && actual != wanted {
		alter := p.cfg.command("kafka-configs.sh", "--alter --entity-type topics --entity-name "+p.topic.name+" --add-config retention.ms="+wanted)
		p.cfg.Logger.Warn("the Kafka topic exists with another retention than "+p.cfg.retentionSetting()+", and is never altered: change the setting, or run: "+alter,
			"topic", p.topic.name, "retention", describeRetention(found), "setting", describeRetention(p.topic.required), "wanted_retention_ms", wanted)
	}
}

func describeRetention(s wire.Settings) string {
	if s.Retention() == 0 {
		return "forever"
	}
	return s.Retention().String()
}

// rolledBack is the error for a topic that lacks what the sink has stored in it.
func (p *partition) rolledBack() error {
	return fmt.Errorf("write topic %s: it was deleted or rolled back", p.topic.name)
}
