package wire

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/fetch"
)

// Endless is the end of a read that follows the partition until its context ends.
const Endless = math.MaxInt64

const (
	// A read asks for small pages first, since many want only one record. A larger batch comes whole all the same.
	firstPageBytes = 16 << 10
	maxPageBytes   = 512 << 10
	// pollMs is how long a broker holds a fetch for which it has nothing yet.
	pollMs = 2000
	// doubtInterval is how long a partition that is being followed may be quiet before its leader is doubted.
	doubtInterval = 10 * time.Second
)

// Read visits what a read_committed consumer sees from one offset up to
// another. It stops at visit's first error, and returns that as it is.
func (p *Partition) Read(ctx context.Context, from, to int64, visit func(Record) error) error {
	return p.Walk(ctx, ReadCommitted, from, to, func(r Record) error {
		if r.Hidden {
			return nil
		}
		return visit(r)
	})
}

// Walk is like [Partition.Read], but visits hidden records too.
func (p *Partition) Walk(ctx context.Context, isolation Isolation, from, to int64, visit func(Record) error) error {
	request := pageRequest{isolation: isolation, from: from, maxBytes: firstPageBytes, waitMs: pollMs}
	quietSince := time.Now()
	for request.from < to {
		found, err := p.fetch(ctx, request)
		if err != nil {
			return err
		}
		next, err := found.each(request.from, to, visit)
		if err != nil {
			return err
		}
		if err := p.throttleReads(ctx, found.throttle); err != nil {
			return err
		}

		switch {
		case next > request.from || found.throttle > 0:
			quietSince = time.Now()
		case to == Endless:
			p.leader.buffer = nil // many followers may be idle, and need not keep the memory of their catching up
			if time.Since(quietSince) > doubtInterval {
				p.followNewLeader(ctx)
				quietSince = time.Now()
			}
		case time.Since(quietSince) > silenceLimit:
			return fmt.Errorf("read topic %s at offset %d: %w", p.topic, request.from, errNoAnswer)
		}
		request.from = next
		request.maxBytes = min(2*request.maxBytes, maxPageBytes)
	}
	return nil
}

// Last returns a copy of the last committed record between two offsets that matches, or nil.
// It looks back over a growing distance, so it is cheap when the record is near the end.
func (p *Partition) Last(ctx context.Context, from, to int64, matches func(Record) bool) (*Record, error) {
	var found *Record
	keepMatch := func(r Record) error {
		if matches(r) {
			found = r.clone()
		}
		return nil
	}
	for distance := int64(4); found == nil && from < to; distance *= 4 {
		back := max(from, to-distance)
		if err := p.Read(ctx, back, to, keepMatch); err != nil {
			return found, err
		}
		to = back
	}
	return found, nil
}

func (r Record) clone() *Record {
	r.Key = bytes.Clone(r.Key)
	r.Value = bytes.Clone(r.Value)
	r.headers = bytes.Clone(r.headers)
	return &r
}

// TryRead tries the permission to read, at an offset that the partition holds or at its end.
func (p *Partition) TryRead(ctx context.Context, offset int64) error {
	found, err := p.fetch(ctx, pageRequest{isolation: ReadCommitted, from: offset, maxBytes: firstPageBytes})
	if err != nil {
		return err
	}
	return p.throttleReads(ctx, found.throttle)
}

type pageRequest struct {
	isolation Isolation
	from      int64
	maxBytes  int32
	waitMs    int32
}

// fetch returns a page that is valid until the next request to the leader.
func (p *Partition) fetch(ctx context.Context, request pageRequest) (page, error) {
	answer, err := p.leader.exchange(ctx, &fetch.Request{
		ReplicaID:   -1,
		MaxWaitTime: request.waitMs,
		MinBytes:    1,
		// Only the partition's limit applies: kfake lists no aborted transactions in an answer that fills this one.
		MaxBytes:       maxAnswer,
		IsolationLevel: int8(request.isolation),
		SessionEpoch:   -1,
		Topics: []fetch.RequestTopic{{
			Topic: p.topic,
			Partitions: []fetch.RequestPartition{{
				CurrentLeaderEpoch: -1,
				FetchOffset:        request.from,
				LogStartOffset:     -1,
				PartitionMaxBytes:  request.maxBytes,
			}},
		}},
	})
	if err != nil {
		return page{}, p.topicError(Read, err)
	}
	found, err := parsePage(answer, p.leader.versions[protocol.Fetch])
	if HasCode(err, kafkago.OffsetOutOfRange) {
		text := fmt.Sprintf("topic %s no longer holds offset %d: it expired, or the topic was deleted", p.topic, request.from)
		return page{}, p.cluster.cfg.explain(&Error{Cause: OffsetGone, Text: text, Err: err})
	}
	return found, p.topicError(Read, err)
}
