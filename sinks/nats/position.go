package nats

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// A position places a message in its stream and among those of its consumer, and says how many more there are.
type position struct{ inStream, inConsumer, pending uint64 }

// parsePosition reads a message's reply subject, which is
//
//	$JS.ACK.[domain.account.]stream.consumer.deliveries.inStream.inConsumer.time.pending[.more]
//
// The client's Metadata does the same, but allocates for every event that a route reads.
func parsePosition(reply string) (position, error) {
	const shortForm, longForm = 9, 11
	var tokens [longForm]string
	count := 0
	for token := range strings.SplitSeq(reply, ".") {
		if count == longForm {
			break
		}
		tokens[count] = token
		count++
	}
	if count != shortForm && count != longForm {
		return position{}, jetstream.ErrNotJSMessage
	}
	inStream, streamErr := strconv.ParseUint(tokens[count-4], 10, 64)
	inConsumer, consumerErr := strconv.ParseUint(tokens[count-3], 10, 64)
	pending, pendingErr := strconv.ParseUint(tokens[count-1], 10, 64)
	return position{inStream, inConsumer, pending}, cmp.Or(streamErr, consumerErr, pendingErr)
}
