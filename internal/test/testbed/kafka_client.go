package testbed

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Client returns a new franz-go client that avoids the proxies and notices changes quickly.
func (k *KafkaServer) Client(options ...kgo.Opt) *kgo.Client {
	k.t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(k.DirectBrokers()...),
		kgo.Dialer(k.dialDirect),
		kgo.MetadataMinAge(retryInterval),
		kgo.RetryBackoffFn(func(int) time.Duration { return retryInterval }),
		kgo.DisableClientMetrics(),
	}, options...)...)
	must(k.t, "make a Kafka client", err)
	k.t.Cleanup(client.Close)
	return client
}

func (k *KafkaServer) dialDirect(ctx context.Context, network, addr string) (net.Conn, error) {
	if i := slices.Index(k.Brokers(), addr); i >= 0 {
		addr = k.nodes[i].direct
	}
	return new(net.Dialer).DialContext(ctx, network, addr)
}

// Admin returns an admin client that avoids the proxies.
func (k *KafkaServer) Admin() *kadm.Client {
	k.t.Helper()
	k.adminOnce.Do(func() { k.admin = kadm.NewClient(k.Client()) })
	return k.admin
}

// CreateTopic creates a topic of one partition, replicated to every broker, and waits for its leader.
func (k *KafkaServer) CreateTopic(name string, configs map[string]string) {
	k.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	values := map[string]*string{}
	for key, value := range configs {
		values[key] = &value
	}
	_, err := k.Admin().CreateTopic(ctx, 1, -1, values, name)
	must(k.t, "create topic "+name, err)
	k.Leader(name)
}

// DeleteTopic deletes a topic. A running bridge may have created it anew by the time this returns.
func (k *KafkaServer) DeleteTopic(name string) {
	k.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	deleted, err := k.describe(ctx, name)
	must(k.t, "find topic "+name, err)
	_, err = k.Admin().DeleteTopic(ctx, name)
	must(k.t, "delete topic "+name, err)
	must(k.t, "see the deletion of "+name, retry(func(ctx context.Context) error {
		topic, err := k.describe(ctx, name)
		if errors.Is(err, kerr.UnknownTopicOrPartition) || err == nil && topic.ID != deleted.ID {
			return nil
		}
		return errors.Join(errors.New("it is still listed"), err)
	}))
}

// SetTopicConfig changes one setting of a topic, and waits until a broker acts on it.
func (k *KafkaServer) SetTopicConfig(topic, key, value string) {
	k.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	altered, err := k.Admin().AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: key, Value: &value}}, topic)
	must(k.t, "set "+key, err)
	must(k.t, "set "+key, altered[0].Err)
	k.AwaitSettings()
}

// AwaitSettings returns once a broker acts on the settings and ACLs that were changed before. It reports
// a change before it acts on it, but takes one batch of changes at a time. So this waits for two later ones.
func (k *KafkaServer) AwaitSettings() {
	k.t.Helper()
	for range 2 {
		k.CreateTopic(Name(k.t), nil)
	}
}

// Leader waits until a running broker leads the topic's partition 0, and returns its number.
func (k *KafkaServer) Leader(topic string) int {
	k.t.Helper()
	var leader int
	must(k.t, "find the leader of "+topic, retry(func(ctx context.Context) error {
		detail, err := k.describe(ctx, topic)
		if err != nil {
			return err
		}
		partition, known := detail.Partitions[0]
		leader = int(partition.Leader)
		if !known || leader < 0 || !k.nodes[leader].running() {
			return errors.New("none is elected")
		}
		return nil
	}))
	return leader
}

func (k *KafkaServer) describe(ctx context.Context, topic string) (kadm.TopicDetail, error) {
	// Asking for authorized operations keeps kadm from answering out of its cache.
	topics, err := k.Admin().ListTopics(kadm.WithAuthorizedOps(ctx), topic)
	if err != nil {
		return kadm.TopicDetail{}, err
	}
	return topics[topic], topics[topic].Err
}

// Read collects the committed records of the topic's partition 0 from the start, across restarts
// and leader changes. It waits for the topic to exist. After deleting a topic, call Read again.
func (k *KafkaServer) Read(topic string) *Reader {
	k.t.Helper()
	client := k.Client(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().AtStart()}}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxWait(250*time.Millisecond),
		kgo.MetadataMaxAge(250*time.Millisecond),
	)
	return startReader(k.t, func(ctx context.Context, r *Reader) {
		for ctx.Err() == nil {
			for record := range client.PollFetches(ctx).RecordsAll() {
				m := Message{Key: string(record.Key), Headers: map[string]string{}, Value: record.Value}
				for _, header := range record.Headers {
					m.Headers[header.Key] = string(header.Value)
				}
				r.add(m)
			}
		}
	})
}
