package connector

import (
	"crypto/rand"
	"path"
	"strings"
	"time"

	"iggybridge/checkpoint"
)

// A leaseWatch decides, by its own clock alone, when a lease is free.
type leaseWatch struct {
	// holder is the instance name and a random part, since two processes may share a name.
	holder string
	// last is the newest checkpoint that was seen or committed. A destination
	// that shows an older one has been deleted or rolled back.
	last checkpoint.Checkpoint

	seen      checkpoint.Lease
	seenSince time.Time
	// predecessor is the holder at the first look, if it had this instance's name.
	predecessor string
	notBefore   time.Time
}

func newLeaseWatch(instance string) leaseWatch {
	return leaseWatch{holder: instance + "/" + strings.ToLower(rand.Text()[:8])}
}

// observe takes the result of a look that began at asked, and reports whether the lease is free.
func (l *leaseWatch) observe(found checkpoint.Checkpoint, asked time.Time) bool {
	lease, first := found.Lease, l.seenSince.IsZero()
	if first && path.Dir(lease.Holder) == path.Dir(l.holder) {
		l.predecessor = lease.Holder
	}
	if lease != l.seen && lease.Holder != "" && lease.Holder != l.holder {
		l.notBefore = time.Time{} // whoever fenced this process has shown
	}
	if first || lease != l.seen {
		l.seen, l.seenSince = lease, time.Now()
	}
	if lease.Revision > l.last.Lease.Revision {
		l.last = found
	}
	if asked.Before(l.notBefore) {
		return false
	}
	return lease.Holder == "" || lease.Holder == l.holder || lease.Holder == l.predecessor ||
		asked.Sub(l.seenSince) >= lease.Duration
}

// committed notes a commit of this process.
func (l *leaseWatch) committed(c checkpoint.Checkpoint) { l.last, l.predecessor = c, "" }

// keepOut gives whoever fenced this process the time to show in the checkpoint.
func (l *leaseWatch) keepOut(d time.Duration) { l.notBefore, l.predecessor = time.Now().Add(d), "" }
