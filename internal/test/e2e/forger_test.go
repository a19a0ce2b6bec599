package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/twmb/franz-go/pkg/kgo"

	"iggybridge/internal/test/testbed"
)

// A forger can write to the feed and to its checkpoint, as the bridge can, but has no key.
type forger interface {
	publisher
	// lastCheckpoint returns it with the headers that the bridge has set. The route is "" for the feed's.
	lastCheckpoint(route string) testbed.Message
	storeCheckpoint(route string, m testbed.Message)
}

const signatureHeader = "Iggybridge-Signature"

func natsCheckpointOf(route string) (stream, subject string) {
	stream = natsStream
	if route != "" {
		stream = "IGGY_ROUTE_" + strings.ToUpper(route)
	}
	return stream, "_iggybridge." + stream + ".checkpoint"
}

func (n *natsBroker) lastCheckpoint(route string) testbed.Message {
	name, subject := natsCheckpointOf(route)
	stream, err := n.JetStream().Stream(n.t.Context(), name)
	must(n.t, err)
	stored, err := stream.GetLastMsgForSubject(n.t.Context(), subject)
	must(n.t, err)
	m := testbed.Message{Value: stored.Data, Headers: map[string]string{}}
	for _, header := range []string{signatureHeader, "Iggybridge-Last-Event"} {
		m.Headers[header] = stored.Header.Get(header)
	}
	return m
}

func (n *natsBroker) storeCheckpoint(route string, m testbed.Message) {
	_, subject := natsCheckpointOf(route)
	message := &nats.Msg{Subject: subject, Header: nats.Header{}, Data: m.Value}
	for name, value := range m.Headers {
		message.Header.Set(name, value)
	}
	_, err := n.JetStream().PublishMsg(n.t.Context(), message)
	must(n.t, err)
}

func (k *kafkaBroker) checkpointTopic(route string) string {
	if route != "" {
		return k.ofRoute(route).topic + ".checkpoint"
	}
	return k.topic + ".checkpoint"
}

func (k *kafkaBroker) lastCheckpoint(route string) (last testbed.Message) {
	// What is stored before this marker has been read once the marker has.
	marker := &kgo.Record{Topic: k.checkpointTopic(route), Key: []byte("marker"), Value: []byte(time.Now().String())}
	must(k.t, k.Client().ProduceSync(k.t.Context(), marker).FirstErr())
	reader := k.Read(marker.Topic)
	testbed.Eventually(k.t, "the checkpoints to be read", func() bool {
		return slices.ContainsFunc(reader.Values(), func(value []byte) bool { return bytes.Equal(value, marker.Value) })
	})
	for _, m := range reader.Messages() {
		if m.Key == "checkpoint" {
			last = m
		}
	}
	return last
}

func (k *kafkaBroker) storeCheckpoint(route string, m testbed.Message) {
	record := &kgo.Record{Topic: k.checkpointTopic(route), Key: []byte("checkpoint"), Value: m.Value}
	for name, value := range m.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
	}
	must(k.t, k.Client().ProduceSync(k.t.Context(), record).FirstErr())
}

// withField replaces one member of a checkpoint, and keeps its headers.
func withField(t *testing.T, m testbed.Message, name, value string) testbed.Message {
	var fields map[string]json.RawMessage
	must(t, json.Unmarshal(m.Value, &fields))
	fields[name] = json.RawMessage(value)
	edited, err := json.Marshal(fields)
	must(t, err)
	return testbed.Message{Value: edited, Headers: maps.Clone(m.Headers)}
}

// movedToHead returns a checkpoint that passes over every change that Iggy has.
func (s *site) movedToHead(m testbed.Message) testbed.Message {
	position := fmt.Sprintf(`{"log_id":%q,"scope":"live","resource":{"op":%d,"ordinal":%d},"done":%[2]d,"seen":%[2]d,"start":%[2]d}`,
		s.sim.LogID(), s.sim.HeadOp(), uint32(math.MaxUint32))
	return withField(s.t, m, "position", position)
}

var (
	seqMember       = regexp.MustCompile(`"seq":"(\d+)"`)
	signatureMember = regexp.MustCompile(`,"signature":"[^"]*"}$`)
)

// forgeNext returns the event that a bridge would publish for Iggy's newest record, were that next
// in the feed, and with this text replaced. It has the signature of the feed's last event, which must be a change.
func (r *rig) forgeNext(text, replacement string) []byte {
	events := r.feed.Values()
	last := events[len(events)-1]
	var genuine struct {
		ID, Type, Subject, Seq string
		Data                   json.RawMessage
	}
	must(r.t, json.Unmarshal(last, &genuine))
	seq, err := strconv.Atoi(genuine.Seq)
	must(r.t, err)
	records := r.sim.Histories()[0].Records
	newest := records[len(records)-1]

	forged := seqMember.ReplaceAll(last, fmt.Appendf(nil, `"seq":"%d"`, seq+1))
	forged = bytes.Replace(forged, genuine.Data, bytes.Replace(newest.Raw, []byte(text), []byte(replacement), 1), 1)
	return bytes.Replace(forged, []byte(genuine.ID), fmt.Appendf(nil, "%d-%d-%s", newest.Op, newest.Ordinal, newest.Checksum), 1)
}
