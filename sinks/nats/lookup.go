package nats

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A lookup names one stored message: by its sequence, as the next on a subject from there, or as the last on a subject.
type lookup struct {
	Seq    uint64 `json:"seq,omitempty"`
	NextOn string `json:"next_by_subj,omitempty"`
	LastOn string `json:"last_by_subj,omitempty"`
}

// A stored message is the answer to a lookup.
type stored struct {
	Subject   string      `json:"subject"`
	Seq       uint64      `json:"seq"`
	Data      []byte      `json:"data"`
	RawHeader []byte      `json:"hdrs"`
	Header    nats.Header `json:"-"`
}

type lookupAnswer struct {
	Message *stored             `json:"message"`
	Error   *jetstream.APIError `json:"error"`
}

// get returns nil if there is no such message. It asks the leader, where the
// client's own call would ask any replica of a stream that allows direct gets.
func (s *sink) get(ctx context.Context, via *client, which lookup) (*stored, error) {
	messages, err := s.getEach(ctx, via, []lookup{which})
	if err != nil {
		return nil, err
	}
	return messages[0], nil
}

// getEach is like get for several lookups, in one round trip.
func (s *sink) getEach(ctx context.Context, via *client, lookups []lookup) ([]*stored, error) {
	answers := make([]lookupAnswer, len(lookups))
	err := via.call(ctx, func(ctx context.Context, c *connection) error {
		failures := make([]error, len(lookups))
		var asking sync.WaitGroup
		for i, which := range lookups {
			asking.Go(func() { answers[i], failures[i] = s.ask(ctx, c, which) })
		}
		asking.Wait()
		return cmp.Or(failures...)
	})
	messages := make([]*stored, len(lookups))
	for i := 0; i < len(answers) && err == nil; i++ {
		messages[i], err = answers[i].result() // outside the call, where an error would drop the connection
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read from %s: %w", s.names.title, err)
	}
	return messages, nil
}

func (s *sink) ask(ctx context.Context, c *connection, which lookup) (answer lookupAnswer, err error) {
	request, _ := json.Marshal(which) // numbers and text cannot fail
	reply, err := c.nats.RequestWithContext(ctx, s.apiSubject("STREAM.MSG.GET"), request)
	if err != nil {
		return answer, err
	}
	err = json.Unmarshal(reply.Data, &answer)
	return answer, err
}

func (a *lookupAnswer) result() (m *stored, err error) {
	if a.Error != nil && a.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound {
		return nil, nil
	}
	if a.Error != nil {
		return nil, a.Error
	}
	if a.Message == nil {
		return nil, jetstream.ErrInvalidJetStreamResponse
	}
	m = a.Message
	if len(m.RawHeader) > 0 {
		m.Header, err = nats.DecodeHeadersMsg(m.RawHeader)
	}
	return m, err
}
