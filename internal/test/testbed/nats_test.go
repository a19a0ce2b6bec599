package testbed_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/internal/test/testbed"
)

const stream, subject = "NUMBERS", "numbers.all"

func createStream(t *testing.T, n *testbed.NATSServer, replicas int) {
	t.Helper()
	_, err := n.JetStream().CreateStream(t.Context(), jetstream.StreamConfig{Name: stream, Subjects: []string{"numbers.*"}, Replicas: replicas})
	check(t, err)
}

// publish stores the numbers in [from, to), each once.
func publish(t *testing.T, n *testbed.NATSServer, from, to int) {
	t.Helper()
	for i := from; i < to; i++ {
		testbed.Eventually(t, "an acknowledgement", func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err := n.JetStream().Publish(ctx, subject, number(i), jetstream.WithMsgID(strconv.Itoa(i)))
			return err == nil
		})
	}
}

func TestNATSReaderSeesEachMessageOnceAcrossKills(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		start    func(testing.TB, ...testbed.NATSOption) *testbed.NATSServer
		replicas int
	}{
		"single":    {testbed.NATS, 1},
		"cluster":   {testbed.NATSCluster, 3},
		"old":       {func(t testing.TB, _ ...testbed.NATSOption) *testbed.NATSServer { return testbed.OldNATS(t) }, 1},
		"processes": {func(t testing.TB, _ ...testbed.NATSOption) *testbed.NATSServer { return testbed.NATSProcessCluster(t) }, 3},
	} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && c.replicas > 1 {
				t.Skip("each election takes seconds")
			}
			t.Parallel()
			n := c.start(t)
			reader := n.Read(stream, subject)
			createStream(t, n, c.replicas)
			publish(t, n, 0, 50)
			expectNumbers(t, reader, 50)
			for sent := 50; sent < 250; sent += 100 {
				publish(t, n, sent, sent+50)
				leader := n.Leader(stream)
				n.Kill(leader)
				if c.replicas > 1 && n.Leader(stream) == leader {
					t.Fatal("a killed node leads")
				}
				n.Start(leader)
				publish(t, n, sent+50, sent+100)
			}
			expectNumbers(t, reader, 250)
		})
	}
}

func TestNATSReaderFollowsARecreatedStream(t *testing.T) {
	t.Parallel()
	n := testbed.NATS(t)
	createStream(t, n, 1)
	reader := n.Read(stream, "")
	publish(t, n, 0, 3)
	expectNumbers(t, reader, 3)

	check(t, n.JetStream().DeleteStream(t.Context(), stream))
	createStream(t, n, 1)
	publish(t, n, 3, 10)
	expectNumbers(t, reader, 10)
}

func TestNATSReaderTellsADeletedKeyFromAnEmptyOne(t *testing.T) {
	t.Parallel()
	n := testbed.NATS(t)
	bucket, err := n.JetStream().CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "b", History: 2})
	check(t, err)
	_, err = bucket.Put(t.Context(), "key", nil)
	check(t, err)
	check(t, bucket.Delete(t.Context(), "key"))

	reader := n.Read("KV_b", "")
	testbed.Eventually(t, "both entries", func() bool { return reader.Len() == 2 })
	if values := reader.Values(); values[0] == nil || values[1] != nil {
		t.Errorf("got %#v, want an empty value and then nil", values)
	}
}

func TestLostBatchReplyLeavesTheBatchStored(t *testing.T) {
	t.Parallel()
	n := testbed.NATS(t)
	_, err := n.JetStream().CreateStream(t.Context(), jetstream.StreamConfig{Name: stream, Subjects: []string{subject}, AllowAtomicPublish: true})
	check(t, err)
	conn, err := nats.Connect(n.URL(), nats.NoReconnect())
	check(t, err)
	defer conn.Close()

	lost := n.Proxy(0).LoseReplyTo(testbed.NATSBatchCommit)
	msg := &nats.Msg{Subject: subject, Data: number(0), Header: nats.Header{"Nats-Batch-Id": {"b"}, "Nats-Batch-Sequence": {"1"}}}
	_, err = conn.RequestMsg(msg, time.Minute)
	check(t, err)
	msg.Data = number(1)
	msg.Header.Set("Nats-Batch-Sequence", "2")
	msg.Header.Set("Nats-Batch-Commit", "1")
	if _, err := conn.RequestMsg(msg, time.Minute); err == nil {
		t.Fatal("the commit's reply arrived")
	}
	await(t, "the loss", lost)
	expectNumbers(t, n.Read(stream, ""), 2)
}

func TestProxyRefusesClientsOnlyWhileDown(t *testing.T) {
	t.Parallel()
	n := testbed.NATS(t)
	conn, err := nats.Connect(n.URL(), nats.NoReconnect())
	check(t, err)
	defer conn.Close()

	n.Proxy(0).SetDown(true)
	testbed.Eventually(t, "the connection to drop", conn.IsClosed)
	if conn, err := nats.Connect(n.URL()); err == nil {
		conn.Close()
		t.Fatal("connected through a proxy that is down")
	}
	n.Proxy(0).SetDown(false)
	conn, err = nats.Connect(n.URL())
	check(t, err)
	conn.Close()
}
