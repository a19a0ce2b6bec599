package feed

import (
	"context"
	"encoding/json"
	"strconv"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/internal/base/rawjson"
)

// A Stored is an event and its offset. The zero value stands for none.
type Stored struct {
	event.Event
	Offset int64
}

func (s Stored) exists() bool { return s.Epoch != "" }

// Count returns how many events its epoch has had with s.
func (s Stored) Count() uint64 {
	if s.Kind() == event.KindHeartbeat {
		return s.number("last_seq")
	}
	return s.Seq
}

// predecessors returns how many events of its epoch came before s, at least.
func (s Stored) predecessors() int64 {
	count := s.Count()
	if s.Seq > 0 {
		count--
	}
	return int64(min(count, uint64(s.Offset)))
}

// Op returns that of a change, a marker or a heartbeat.
func (s Stored) Op() uint64 { return s.number("op") }

// Opens returns what the first event of an epoch says of it, be that a marker or a change. For any other it is zero.
func (s Stored) Opens() event.Opening {
	if s.Kind() != event.KindStarted {
		opening, _ := s.Opening()
		return opening
	}
	var started event.Started
	_ = json.Unmarshal(s.Data, &started) // what is malformed says nothing
	return event.Opening{Reason: started.Reason, Groups: iggy.GroupsNamed(started.Groups), Lost: iggy.GroupsNamed(started.Lost)}
}

func (s Stored) number(field string) uint64 {
	n, _ := strconv.ParseUint(string(rawjson.Get(s.Data, field)), 10, 64) // what is no number counts as zero
	return n
}

// Read visits the events of a range. It leaves out the messages that are no events.
func Read(ctx context.Context, feed connector.FeedReader, from, to int64, visit func(Stored) error) error {
	return feed.ReadFeed(ctx, from, to, func(offset int64, message []byte) error {
		if e, err := event.Decode(message); err == nil {
			return visit(Stored{e, offset})
		}
		return nil
	})
}

// OfSource returns a feed without the events of other sources.
func OfSource(feed connector.FeedReader, source string) connector.FeedReader {
	return oneSource{feed, source}
}

type oneSource struct {
	connector.FeedReader
	source string
}

func (f oneSource) ReadFeed(ctx context.Context, from, to int64, visit func(int64, []byte) error) error {
	return f.FeedReader.ReadFeed(ctx, from, to, func(offset int64, message []byte) error {
		if string(rawjson.Unquote(rawjson.Get(message, "source"))) != f.source {
			return nil
		}
		return visit(offset, message)
	})
}
