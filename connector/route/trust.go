package route

import (
	"context"
	"strconv"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
)

// holeType is that of the event which a route reads in place of one that it cannot trust. No feed holds it.
const holeType = event.TypePrefix + "untrusted"

func isHole(e *feed.Stored) bool { return e.Type == holeType }

// searchable returns the events among which a route looks for a snapshot.
func (f *Feed) searchable(source string) connector.FeedReader {
	return feed.SignedBy(feed.OfSource(f.Reader, source), f.Keys)
}

// withHoles returns the events that a route folds.
func (f *Feed) withHoles() connector.FeedReader {
	if f.Keys == nil {
		return f.Reader
	}
	return holeMarker{f.Reader, f}
}

// A holeMarker puts a hole in place of each event whose signature does not hold. The hole
// has an offset like any event, so a checkpoint can name it, and a restart meets it again.
type holeMarker struct {
	connector.FeedReader
	feed *Feed
}

func (m holeMarker) ReadFeed(ctx context.Context, from, to int64, visit func(int64, []byte) error) error {
	return m.FeedReader.ReadFeed(ctx, from, to, func(offset int64, message []byte) error {
		if m.feed.Keys.Check(message) == nil {
			return visit(offset, message)
		}
		claimed, err := event.Decode(message)
		if posesAsFeed := err == nil && !claimed.OfRoute(); !posesAsFeed {
			return nil
		}
		// The hole keeps the claimed source, so that a stray event of another cluster causes no gap.
		hole := event.Event{ID: "untrusted-" + strconv.FormatInt(offset, 10), Source: claimed.Source, Type: holeType, Epoch: "none", Data: []byte("{}")}
		return visit(offset, hole.Encode())
	})
}
