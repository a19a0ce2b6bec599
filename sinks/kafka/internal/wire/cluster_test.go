package wire

import (
	"context"
	"errors"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/apiversions"
)

func TestNextBrokerIsAskedWhenOneFailsOrIsSlow(t *testing.T) {
	errDown := errors.New("down")
	errFinal := errors.New("final")
	errSilent := errors.New("silent") // never returned: that broker waits until it is given up on
	for name, c := range map[string]struct {
		brokers []error
		winner  int
		err     error
		took    time.Duration
	}{
		"the first answers":   {brokers: []error{nil, errFinal}, winner: 0},
		"one is down":         {brokers: []error{errDown, nil}, winner: 1},
		"two are silent":      {brokers: []error{errSilent, errSilent, nil}, winner: 2, took: 2 * nextBrokerDelay},
		"all are down":        {brokers: []error{errDown, errDown}, winner: -1, err: errDown},
		"a final error stops": {brokers: []error{errSilent, errFinal, nil}, winner: -1, err: errFinal, took: nextBrokerDelay},
	} {
		synctest.Test(t, func(t *testing.T) {
			ask := func(ctx context.Context, i int) error {
				if errors.Is(c.brokers[i], errSilent) {
					<-ctx.Done()
					return ctx.Err()
				}
				return c.brokers[i]
			}
			began := time.Now()
			winner, err := firstToSucceed(t.Context(), len(c.brokers), ask, func(err error) bool { return errors.Is(err, errFinal) })
			if took := time.Since(began); winner != c.winner || !errors.Is(err, c.err) || took != c.took {
				t.Errorf("%s: got %d and %v after %v", name, winner, err, took)
			}
		})
	}
}

func TestOnlyVersionsThatBothSidesKnowAreAgreedOn(t *testing.T) {
	got := agree([]apiversions.ApiKeyResponse{
		{ApiKey: int16(protocol.Fetch), MinVersion: 4, MaxVersion: 99},
		{ApiKey: int16(protocol.Produce), MinVersion: 0, MaxVersion: 5},
		{ApiKey: int16(protocol.Metadata), MinVersion: 0, MaxVersion: 3}, // too old
		{ApiKey: int16(protocol.EndTxn), MinVersion: 98, MaxVersion: 99}, // too new
	})
	if want := (versions{protocol.Fetch: newestFetch, protocol.Produce: 5}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
