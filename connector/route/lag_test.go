package route

import (
	"testing"
	"time"

	"iggybridge/connector"
)

// A stillWriter always has the same status.
type stillWriter struct {
	Writer
	status connector.Status
}

func (w stillWriter) Status() connector.Status { return w.status }

func TestOnlyAMeasuredLagOfTheFeedVouchesForARoute(t *testing.T) {
	completeAt := time.Now().Add(-time.Minute)
	for isAssumed, want := range map[bool]time.Time{false: completeAt, true: {}} {
		f := &Feed{Writer: stillWriter{status: connector.Status{CompleteAt: completeAt, CompleteAtIsAssumed: isAssumed}}}
		if got := f.vouchedFor(f.now(), completeAt.Add(-time.Hour)); !got.Equal(want) {
			t.Errorf("assumed %t: the route is complete at %v, want %v", isAssumed, got, want)
		}
	}
}
