package e2e

import (
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kgo"

	"iggybridge/internal/test/testbed"
)

// An archive is all that one run of a released bridge stored.
type archive struct {
	Files   map[string]string `json:",omitempty"`
	Streams []archivedStream  `json:",omitempty"`
	Topics  []archivedTopic   `json:",omitempty"`
}

type archivedStream struct {
	Config   jetstream.StreamConfig
	Messages []archivedMessage
}

type archivedTopic struct {
	Suffix   string
	Messages []archivedMessage
}

type archivedMessage struct {
	Offset  int64 `json:",omitempty"`
	Key     string
	Headers map[string]string `json:",omitempty"`
	Value   string
}

// messages returns those of each stream or topic, the feed's first.
func (a archive) messages() (lists []*[]archivedMessage) {
	for i := range a.Streams {
		lists = append(lists, &a.Streams[i].Messages)
	}
	for i := range a.Topics {
		lists = append(lists, &a.Topics[i].Messages)
	}
	return lists
}

func isChange(m archivedMessage) bool {
	return strings.Contains(m.Value, `"type":"iggy.metadata.change.`)
}

type archivist interface {
	archive(*archive)
	restore(archive)
}

func (n *natsBroker) archive(to *archive) {
	for _, name := range []string{natsStream, "KV_iggy_metadata"} {
		stream, err := n.JetStream().Stream(n.t.Context(), name)
		must(n.t, err)
		info, reader := stream.CachedInfo(), n.Read(name, "")
		testbed.Eventually(n.t, "the whole stream", func() bool { return reader.Len() == int(info.State.Msgs) })
		archived := archivedStream{Config: info.Config}
		archived.Config.Metadata = nil // the server's own
		for _, m := range reader.Messages() {
			archived.Messages = append(archived.Messages, archivedMessage{Key: m.Subject, Headers: m.Headers, Value: string(m.Value)})
		}
		to.Streams = append(to.Streams, archived)
	}
}

func (n *natsBroker) restore(from archive) {
	for _, stream := range from.Streams {
		_, err := n.JetStream().CreateStream(n.t.Context(), stream.Config)
		must(n.t, err)
		for _, m := range stream.Messages {
			header := nats.Header{archivedHeader: {"yes"}}
			for name, value := range m.Headers {
				if !strings.HasPrefix(name, "Nats-Batch-") && !strings.HasPrefix(name, "Nats-Expected-") {
					header[name] = []string{value}
				}
			}
			_, err := n.JetStream().PublishMsg(n.t.Context(), &nats.Msg{Subject: m.Key, Header: header, Data: []byte(m.Value)})
			must(n.t, err)
		}
	}
}

func (k *kafkaBroker) archive(to *archive) {
	for _, suffix := range []string{"", ".checkpoint", ".state", ".state.checkpoint"} {
		ends, err := k.Admin().ListEndOffsets(k.t.Context(), k.topic+suffix)
		must(k.t, err)
		end, exists := ends.Lookup(k.topic+suffix, 0)
		if !exists || end.Err != nil {
			continue
		}
		archived := archivedTopic{Suffix: suffix}
		client := k.Client(kgo.ConsumeTopics(k.topic+suffix), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
		for next := int64(0); next < end.Offset; {
			for _, r := range client.PollFetches(k.t.Context()).Records() {
				next = r.Offset + 1
				if r.Attrs.IsControl() {
					continue
				}
				m := archivedMessage{Offset: r.Offset, Key: string(r.Key), Value: string(r.Value), Headers: map[string]string{}}
				for _, h := range r.Headers {
					m.Headers[h.Key] = string(h.Value)
				}
				archived.Messages = append(archived.Messages, m)
			}
		}
		if strings.HasSuffix(suffix, ".checkpoint") {
			archived.Messages = archived.Messages[len(archived.Messages)-1:] // as after compaction
		}
		to.Topics = append(to.Topics, archived)
	}
}

// restore ends a transaction at each gap in the offsets, whose marker fills that gap again.
func (k *kafkaBroker) restore(from archive) {
	for _, topic := range from.Topics {
		name, policy := k.topic+topic.Suffix, "compact"
		if topic.Suffix == "" {
			policy = "delete"
		}
		k.CreateTopic(name, map[string]string{"cleanup.policy": policy})
		client := k.Client(kgo.TransactionalID(testbed.Name(k.t)))
		for i, m := range topic.Messages {
			if i == 0 || m.Offset > topic.Messages[i-1].Offset+1 {
				must(k.t, client.EndTransaction(k.t.Context(), kgo.TryCommit))
				must(k.t, client.BeginTransaction())
			}
			r := &kgo.Record{Topic: name, Key: []byte(m.Key), Value: []byte(m.Value)}
			for key, value := range m.Headers {
				r.Headers = append(r.Headers, kgo.RecordHeader{Key: key, Value: []byte(value)})
			}
			if topic.Suffix == ".state" {
				r.Headers = append(r.Headers, kgo.RecordHeader{Key: archivedHeader, Value: []byte("yes")})
			}
			must(k.t, client.ProduceSync(k.t.Context(), r).FirstErr())
		}
		must(k.t, client.EndTransaction(k.t.Context(), kgo.TryCommit))
	}
}
