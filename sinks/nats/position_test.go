package nats

import (
	"testing"

	"github.com/nats-io/nats.go"
)

func TestAPositionIsReadAsTheClientReadsIt(t *testing.T) {
	for _, reply := range []string{
		"$JS.ACK.feed.reader.1.812.40.1760356800004124000.7",
		"$JS.ACK._.account.feed.reader.1.812.40.1760356800004124000.7",
		"$JS.ACK.hub.account.feed.reader.1.812.40.1760356800004124000.7.added.later",
		"$JS.ACK.feed.reader.1.812.40.1760356800004124000",
		"$JS.ACK.hub.feed.reader.1.812.40.1760356800004124000.7",
		"_INBOX.reader",
	} {
		var want position
		meta, wantErr := (&nats.Msg{Reply: reply, Sub: new(nats.Subscription)}).Metadata()
		if wantErr == nil {
			want = position{meta.Sequence.Stream, meta.Sequence.Consumer, meta.NumPending}
		}
		if got, err := parsePosition(reply); got != want || (err == nil) != (wantErr == nil) {
			t.Errorf("%s: got %+v and %v: want %+v and %v", reply, got, err, want, wantErr)
		}
	}
}
