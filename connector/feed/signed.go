package feed

import (
	"context"

	"iggybridge/connector"
	"iggybridge/connector/signature"
)

// SignedBy returns a feed without the messages whose signature does not hold, where [Strict] would fail at them.
// With no keys it has them all.
func SignedBy(feed connector.FeedReader, keys *signature.Keyring) connector.FeedReader {
	if keys == nil {
		return feed
	}
	return signedOnly{feed, keys}
}

type signedOnly struct {
	connector.FeedReader
	keys *signature.Keyring
}

func (f signedOnly) ReadFeed(ctx context.Context, from, to int64, visit func(int64, []byte) error) error {
	return f.FeedReader.ReadFeed(ctx, from, to, func(offset int64, message []byte) error {
		if holds := f.keys.Check(message) == nil; !holds {
			return nil
		}
		return visit(offset, message)
	})
}
