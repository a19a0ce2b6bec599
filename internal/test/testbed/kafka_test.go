package testbed_test

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"iggybridge/internal/test/testbed"
)

func produce(t *testing.T, client *kgo.Client, topic string, from, to int) {
	t.Helper()
	var records []*kgo.Record
	for i := from; i < to; i++ {
		records = append(records, &kgo.Record{Topic: topic, Value: number(i)})
	}
	check(t, client.ProduceSync(t.Context(), records...).FirstErr())
}

func TestKafkaReaderSeesEachRecordOnceAcrossARestart(t *testing.T) {
	t.Parallel()
	k, topic := testbed.OwnKafka(t), testbed.Name(t)
	k.Proxy(0).SetDown(true) // The testbed's own clients must not notice.
	reader, client := k.Read(topic), k.Client()
	k.CreateTopic(topic, nil)
	produce(t, client, topic, 0, 50)
	expectNumbers(t, reader, 50)
	k.Kill(0)
	k.Start(0)
	produce(t, client, topic, 50, 100)
	expectNumbers(t, reader, 100)
}

func TestKafkaClusterOutlivesItsLeader(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts three JVMs")
	}
	k, topic := testbed.RealKafka(t, testbed.KafkaOptions{Brokers: 3}), testbed.Name(t)
	k.CreateTopic(topic, nil)
	reader, client := k.Read(topic), k.Client()
	produce(t, client, topic, 0, 50)
	leader := k.Leader(topic)
	k.Kill(leader)
	if k.Leader(topic) == leader {
		t.Fatal("a killed broker leads")
	}
	produce(t, client, topic, 50, 100)
	k.Start(leader)
	expectNumbers(t, reader, 100)
}

func TestLostEndTxnReplyLeavesTheTransactionCommitted(t *testing.T) {
	k, topic := testbed.Kafka(t), testbed.Name(t)
	k.CreateTopic(topic, nil)
	client, err := kgo.NewClient(kgo.SeedBrokers(k.Brokers()...), kgo.TransactionalID(topic))
	check(t, err)
	defer client.Close()

	check(t, client.BeginTransaction())
	produce(t, client, topic, 100, 103)
	check(t, client.EndTransaction(t.Context(), kgo.TryAbort))

	lost := k.Proxy(0).LoseReplyTo(testbed.KafkaEndTxn)
	check(t, client.BeginTransaction())
	produce(t, client, topic, 0, 3)
	check(t, client.EndTransaction(t.Context(), kgo.TryCommit)) // The client asks again by itself.
	await(t, "the loss", lost)
	expectNumbers(t, k.Read(topic), 3)
}

func TestTopicChangesHoldWhenTheyReturn(t *testing.T) {
	k, topic := testbed.Kafka(t), testbed.Name(t)
	client := k.Client(kgo.ProducerBatchCompression(kgo.NoCompression()))
	large := func() error {
		return client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: make([]byte, 2000)}).FirstErr()
	}
	k.CreateTopic(topic, map[string]string{"max.message.bytes": "1000"})
	if err := large(); !errors.Is(err, kerr.MessageTooLarge) {
		t.Fatalf("a record over the limit gave %v", err)
	}
	k.SetTopicConfig(topic, "max.message.bytes", "3000")
	check(t, large())

	k.DeleteTopic(topic)
	k.CreateTopic(topic, nil)
	produce(t, k.Client(), topic, 0, 1)
	expectNumbers(t, k.Read(topic), 1)
}
