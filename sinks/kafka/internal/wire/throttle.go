package wire

import (
	"context"
	"time"
)

// A broker answers a client that is over its quota with a throttle time, and
// reads nothing more from that connection until it has passed.

const (
	// shortThrottle is the longest throttle that a writer sits out on its connection.
	shortThrottle = 250 * time.Millisecond
	// throttleReportInterval spaces the calls of [Config.ReadsThrottled].
	throttleReportInterval = time.Minute
)

// throttleWrites notes the throttle time in the answer to a write. A long one would
// outlast the open transaction, so that goes on over a new connection.
func (p *Partition) throttleWrites(d time.Duration) {
	p.throttledUntil = time.Now().Add(d)
	if d > shortThrottle {
		p.leader.close()
	}
}

// AwaitQuota sits out a short throttle on writes. Of a long one it returns what
// remains: the caller should then send only what cannot wait.
func (p *Partition) AwaitQuota(ctx context.Context) (remaining time.Duration, err error) {
	remaining = time.Until(p.throttledUntil)
	if remaining > shortThrottle {
		return remaining, nil
	}
	return 0, sleep(ctx, remaining)
}

// throttleReads sits out the throttle time in the answer to a fetch.
func (p *Partition) throttleReads(ctx context.Context, d time.Duration) error {
	report := p.cluster.cfg.ReadsThrottled
	worthReporting := d > shortThrottle && time.Since(p.throttleReported) > throttleReportInterval
	if worthReporting && report != nil {
		p.throttleReported = time.Now()
		report(p.Leader(), p.topic, d)
	}
	return sleep(ctx, d)
}
