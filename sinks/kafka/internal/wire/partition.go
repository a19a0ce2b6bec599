package wire

import (
	"context"
	"fmt"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/compress"
)

// A Partition is partition 0 of a topic, with a connection to its leader.
type Partition struct {
	topic     string
	cluster   *Cluster
	leader    connection
	placement placement

	encoder encoder
	// sequence is the number of the next record of a transactional producer.
	sequence int32

	throttledUntil   time.Time
	throttleReported time.Time
}

// A placement is what the cluster says of a partition.
type placement struct {
	leader endpoint
	// epoch grows with each change of leader.
	epoch int32
	// rights has a bit for each operation that the ACLs allow. It is also set for a missing topic.
	rights   int32
	replicas int
	inSync   int
}

// rightBits are Kafka's bits for the operations that an ACL allows.
var rightBits = map[Operation]int32{
	Read:     1 << 3,
	Write:    1 << 4,
	describe: 1 << 8,
}

// Partition does not connect. The format matters only for writing.
func (c *Cluster) Partition(topic string, format Format) *Partition {
	return &Partition{
		topic:   topic,
		cluster: c,
		leader:  connection{cfg: c.cfg},
		encoder: newEncoder(format),
	}
}

// Close hangs up on the leader. It leaves the cluster's connection open.
func (p *Partition) Close() { p.leader.close() }

// Leader returns the address at which the partition was located.
func (p *Partition) Leader() string { return p.leader.broker.addr }

// Replicas returns how many the partition had when it was located, and how many of them were in sync.
func (p *Partition) Replicas() (all, inSync int) {
	return p.placement.replicas, p.placement.inSync
}

// Locate asks the cluster for the leader, to which later requests then go. It creates nothing.
func (p *Partition) Locate(ctx context.Context) error {
	found, err := p.cluster.locate(ctx, p.topic)
	p.placement = found
	if err != nil {
		return err
	}
	p.leader.moveTo(found.leader)
	return nil
}

// Connect connects to the leader and logs in, as any request would.
func (p *Partition) Connect(ctx context.Context) error { return p.leader.ready(ctx) }

// RequireBatches fails if the connected leader cannot store and return batches in this compression.
func (p *Partition) RequireBatches(compression compress.Compression) error {
	return p.leader.requireBatches(compression)
}

// Find prepares for reading: it locates the leader if need be, and waits out an
// election. It returns the first offset that the partition holds.
func (p *Partition) Find(ctx context.Context) (start int64, err error) {
	if p.leader.connected() {
		start, err = p.Start(ctx)
		if err == nil {
			return start, nil
		}
	}
	electing := func(err error) bool { return IsUnsettled(err) && !IsMissing(err) }
	err = Retry(ctx, RetryLimit, electing, func() (err error) {
		if err := p.Locate(ctx); err != nil {
			return err
		}
		start, err = p.Start(ctx)
		return err
	})
	if IsMissing(err) {
		text := fmt.Sprintf("topic %s does not exist", p.topic)
		return 0, p.cluster.cfg.explain(&Error{Cause: MissingTopic, Text: text, Err: err})
	}
	return start, err
}

// followNewLeader moves on if another broker knows of a later leader. One that
// is cut off from its cluster is never told, and seems merely to have nothing new.
func (p *Partition) followNewLeader(ctx context.Context) {
	if p.cluster.Size() < 2 {
		return
	}
	defer p.cluster.Close()
	p.cluster.TurnToAnother()
	found, err := p.cluster.locate(ctx, p.topic)
	if err == nil && found.epoch > p.placement.epoch {
		p.placement = found
		p.leader.moveTo(found.leader)
	}
}

// RightsAreKnown reports whether Locate learnt what the ACLs allow. Whoever gets an
// answer about a topic may describe it, so a broker that omits that right lists none.
func (p *Partition) RightsAreKnown() bool { return p.hasRight(describe) }

func (p *Partition) hasRight(operation Operation) bool {
	return p.placement.rights&rightBits[operation] != 0
}

// Permit fails for the first operation that the ACLs are known to deny. It works for a missing topic too.
func (p *Partition) Permit(operations ...Operation) error {
	if !p.RightsAreKnown() {
		return nil
	}
	for _, operation := range operations {
		if !p.hasRight(operation) {
			return p.topicError(operation, kafkago.TopicAuthorizationFailed)
		}
	}
	return nil
}

func (p *Partition) topicError(operation Operation, err error) error {
	return p.cluster.cfg.topicError(operation, p.topic, err)
}

func (c *Cluster) locate(ctx context.Context, topic string) (placement, error) {
	answer, err := c.metadata(ctx, topic)
	if err != nil {
		return placement{}, err
	}
	described := answer.Topics[0]
	found := placement{rights: described.TopicAuthorizedOperations}
	if err := errorOf(described.ErrorCode); err != nil {
		return found, c.cfg.topicError(describe, topic, err)
	}
	for _, partition := range described.Partitions {
		leader, alive := c.brokers[partition.LeaderID]
		if partition.PartitionIndex == 0 && alive {
			found.leader = leader
			found.epoch = partition.LeaderEpoch
			found.replicas = len(partition.ReplicaNodes)
			found.inSync = len(partition.IsrNodes)
			return found, nil
		}
	}
	return found, c.cfg.topicError(describe, topic, kafkago.LeaderNotAvailable)
}
