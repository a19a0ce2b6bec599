package follow

import (
	"context"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/connector/internal/delivery"
)

// A listing reads the state on a goroutine of its own, so that changes keep flowing.
type listing struct {
	source *snapshotSource
	// resourcesOnly leaves out the activity groups. Iggy ends a listing whose
	// anchor has left a ring that it selects, and the resource ring lasts longer.
	resourcesOnly bool
	// needsLastResource means that the feed has published no resource record of the history that it lists.
	needsLastResource bool

	began time.Time
	stop  func()
	done  chan struct{}

	// These are set once it is done.
	snapshot Snapshot
	head     uint64
	err      error
}

// start uses the Groups, LogID and MinHead of q, and calls ended when it is done.
func (l *listing) start(ctx context.Context, q iggy.Query, monitor *delivery.Monitor, ended func()) {
	ctx, cancel := context.WithCancel(ctx)
	l.began = time.Now()
	l.done = make(chan struct{})
	l.stop = func() {
		cancel()
		<-l.done
	}
	go func() {
		defer ended()
		defer close(l.done)
		l.err = l.read(ctx, q, func(items int) { monitor.Progress(l.began, "items_read", items) })
	}()
}

// read lists the state. First it has the reader begin to keep the log, so that the replay needs nothing that Iggy may have evicted.
func (l *listing) read(ctx context.Context, q iggy.Query, listed func(items int)) error {
	q.From = iggy.Latest
	q.Limit = 1
	start, err := readOK(ctx, l.source, q)
	if err != nil {
		return err
	}
	l.snapshot = newSnapshot(q.Groups, start.Next)
	q.LogID = start.LogID
	q.MinHead = start.HeadOp
	if l.needsLastResource {
		head := l.findLastResource(ctx, q)
		q.MinHead = max(q.MinHead, head)
	}
	if l.resourcesOnly {
		q.Groups &= iggy.Resource
	}
	l.head, err = l.snapshot.list(ctx, l.source, q, listed)
	return err
}

// findLastResource reads to the end of the resource history, and returns the head that it saw.
//
// A server that was restored can answer "expired" rather than "reset". A rescue
// tells the two apart by meeting this record again, or else it would call
// another history's resources exact. If this fails, the next snapshot tries again.
func (l *listing) findLastResource(ctx context.Context, q iggy.Query) (head uint64) {
	q.From = iggy.Earliest
	q.Groups &= iggy.Resource
	q.Limit = iggy.MaxLimit
	for {
		answer, err := l.source.reader.Ask(ctx, q)
		if err != nil || answer.Status != iggy.OK || answer.Damage != nil {
			l.snapshot.lastResource = noMark
			return 0
		}
		for _, r := range answer.Records {
			l.snapshot.pass(r)
		}
		// The replay sees whatever is newer than the listing's start.
		if !answer.HasMore || l.snapshot.lastResource.Op >= q.MinHead {
			return answer.HeadOp
		}
		q.From = ""
		q.After = answer.Next
	}
}

func (l *listing) ended() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}
