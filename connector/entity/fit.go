package entity

const (
	// largestEvent leaves room under the 1 MiB that NATS and Kafka take by default.
	largestEvent = 512 << 10
	// brokersLimit is that 1 MiB, less some for headers.
	brokersLimit = 1<<20 - 8<<10
	// usualEnvelope is about what an event's attributes take, besides its id and its subject.
	usualEnvelope = 288
)

// omissions lists what can be left out of a large event, in order, and above which size.
var omissions = []struct {
	field string
	above int
	// leaveOut reports whether the change had the field.
	leaveOut func(*Change) bool
}{
	{"record", largestEvent, func(c *Change) bool { return empty(&c.Record) }},
	{"changes", largestEvent, func(c *Change) bool { return empty(&c.Changes) }},
	{"revoked", largestEvent, func(c *Change) bool { return empty(&c.Revoked) }},
	{"granted", largestEvent, func(c *Change) bool { return empty(&c.Granted) }},
	// One item fits, since the feed carried it, but two may not. A consumer has this one from the previous event.
	{"before", brokersLimit, func(c *Change) bool { return empty(&c.Before) }},
}

func empty[S ~[]E, E any](field *S) (had bool) {
	had = len(*field) > 0
	*field = nil
	return had
}

// appendFitting encodes as much of c as a broker will take, beside an id and a subject of this length.
func (c *Change) appendFitting(buffer []byte, idAndSubject int) []byte {
	data := c.appendJSON(buffer)
	size := func() int { return usualEnvelope + idAndSubject + len(data) }
	if size() <= largestEvent {
		return data
	}
	smaller := *c
	for _, omission := range omissions {
		if size() > omission.above && omission.leaveOut(&smaller) {
			smaller.Omitted = append(smaller.Omitted, omission.field)
			data = smaller.appendJSON(data[:0])
		}
	}
	return data
}
