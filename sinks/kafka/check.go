package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"iggybridge/connector"
	"iggybridge/sinks/kafka/internal/wire"
)

// Check tries the connection, the permissions and the topics, and reports on
// each. With brokerCheckpoint it includes what transactions need, for which
// Kafka may set up its own transaction log. It writes nothing, creates no topic
// and does not disturb a running bridge. Warnings go to the logger. What the
// broker does not disclose is reported with no error, in words that begin with "cannot tell".
func (w *writer) Check(ctx context.Context, brokerCheckpoint bool, report func(what string, err error)) {
	c := checkup{cfg: w.cfg, cluster: wire.NewCluster(w.cfg.client()), report: report}
	defer c.cluster.Close()

	err := c.connect(ctx)
	report("connect to "+strings.Join(w.cfg.Brokers, ","), err)
	if err != nil {
		return
	}
	if w.messages != nil {
		c.checkMessages(ctx, w.messages.partition.topic)
	}
	if brokerCheckpoint {
		c.checkCheckpoints(ctx)
		err := c.tryTransactions(ctx)
		report("use the transactional id "+w.cfg.transactionalID(), err)
	}
}

// CheckRead tries the permission that a route or a command needs to read the feed. The topic need not exist yet.
func (e *Events) CheckRead(ctx context.Context) error {
	cluster := wire.NewCluster(e.cfg.client())
	defer cluster.Close()
	p := cluster.Partition(e.topic.name, wire.Format{})
	defer p.Close()

	_, err := p.Find(ctx)
	if wire.IsMissing(err) {
		return p.Permit(wire.Read)
	}
	if err != nil {
		return err
	}
	return tryRead(ctx, p)
}

func tryRead(ctx context.Context, p *wire.Partition) error {
	held, err := p.Span(ctx, settleTime)
	if err != nil {
		return err
	}
	return p.TryRead(ctx, max(held.Start, held.Stable-1))
}

// A checkup is one call of Check, with connections of its own.
type checkup struct {
	cfg     *Config
	cluster *wire.Cluster
	report  func(what string, err error)
}

func (c checkup) cannotTell(format string, args ...any) {
	c.report("cannot tell whether "+fmt.Sprintf(format, args...), nil)
}

func (c checkup) connect(ctx context.Context) error {
	if err := c.cluster.Discover(ctx); err != nil {
		return err
	}
	return c.cluster.RequireBatches(c.cfg.compression())
}

func (c checkup) checkMessages(ctx context.Context, t topic) {
	p := newPartition(c.cfg, c.cluster, t, uncompressed)
	defer p.wire.Close()
	c.checkTopic(ctx, p)
}

func (c checkup) checkCheckpoints(ctx context.Context) {
	checkpoints := newCheckpointLog(c.cfg, c.cluster)
	defer checkpoints.partition.wire.Close()
	readable := c.checkTopic(ctx, checkpoints.partition)
	if readable {
		_, err := checkpoints.current(ctx)
		c.report("read the checkpoint", err)
	}
}

func (c checkup) checkTopic(ctx context.Context, p *partition) (readable bool) {
	name := p.topic.name
	err := p.wire.Locate(ctx)
	if wire.IsMissing(err) {
		c.checkMissingTopic(ctx, p)
		return false
	}
	if err == nil {
		err = p.wire.Connect(ctx)
	}
	c.report("find topic "+name, err)
	if err != nil {
		return false
	}

	settings, err := p.inspect(ctx)
	if hidden := settings == nil && err == nil; hidden {
		c.cannotTell("topic %s has %s, because its settings are hidden without DescribeConfigs", name, p.topic.needs())
	} else {
		c.report("settings of topic "+name, err)
	}
	if settings != nil {
		p.warnOf(settings)
	}

	replicasErr := c.checkReplicas(p, settings)
	err = errors.Join(p.wire.Permit(wire.Write), replicasErr)
	if err != nil || p.wire.RightsAreKnown() {
		c.report("write to topic "+name, err)
	}
	c.reportUnknownRights(p, "Write")

	err = tryRead(ctx, p.wire)
	c.report("read topic "+name, err)
	return err == nil
}

func (c checkup) checkMissingTopic(ctx context.Context, p *partition) {
	createErr := p.couldCreate(ctx)
	rightsErr := p.wire.Permit(wire.Read, wire.Write)
	c.report("create the missing topic "+p.topic.name, errors.Join(createErr, rightsErr))
	c.reportUnknownRights(p, "Read and Write")

	err := c.cluster.ReachAll(ctx)
	c.report("reach every broker that may get topic "+p.topic.name, err)
}

func (c checkup) reportUnknownRights(p *partition, rights string) {
	if !p.wire.RightsAreKnown() {
		c.cannotTell("the user has %s on topic %s, because the broker does not say: the first start will show", rights, p.topic.name)
	}
}

// checkReplicas fails for a topic that has too few replicas in sync to take a write.
func (c checkup) checkReplicas(p *partition, settings wire.Settings) error {
	needed := settings.Number("min.insync.replicas")
	replicas, inSync := p.wire.Replicas()
	if inSync < min(needed, replicas) {
		return fmt.Errorf("%d of its %d replicas are in sync, and its min.insync.replicas is %d: bring the others back", inSync, replicas, needed)
	}
	if needed > replicas {
		c.cfg.Logger.Warn("the Kafka topic has fewer replicas than its min.insync.replicas, for which older brokers refuse every write",
			"topic", p.topic.name, "replicas", replicas, "min.insync.replicas", needed)
	}
	return nil
}

// tryTransactions goes as far as it can without taking the transactional id.
func (c checkup) tryTransactions(ctx context.Context) error {
	if err := c.cluster.Discover(ctx); err != nil {
		return err
	}
	settings := c.cluster.BrokerSettings(ctx)
	neededMs := wire.TransactionTimeout.Milliseconds()
	limitMs := int64(settings.Number("transaction.max.timeout.ms"))
	if limitMs == 0 {
		c.cannotTell("transaction.max.timeout.ms is at least %d, because the brokers' settings are hidden "+
			"without DescribeConfigs on the cluster: Kafka's default is enough", neededMs)
	} else if limitMs < neededMs {
		return errTransactionTimeout
	}

	coordinator := wire.NewCoordinator(c.cfg.client(), c.cfg.transactionalID())
	defer coordinator.Close()
	neededBrokers := settings.Number("transaction.state.log.replication.factor")
	// The first question has Kafka create its transaction log, which takes a while.
	err := wire.Retry(ctx, 2*wire.RetryLimit, wire.IsUnsettled, func() error {
		err := coordinator.Locate(ctx, c.cluster)
		if wire.IsUnsettled(err) && neededBrokers > c.cluster.Size() {
			return connector.Refuse("Kafka's transaction log needs %d brokers, and the cluster has %d: start more, "+
				"lower transaction.state.log.replication.factor and transaction.state.log.min.isr, %s", neededBrokers, c.cluster.Size(), orUseAFile)
		}
		return err
	})
	if err != nil {
		return err
	}
	return coordinator.Probe(ctx)
}
