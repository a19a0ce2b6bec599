package delivery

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
	// fencings counts how often this process was fenced since anybody last committed.
	fencings int
}

func newLeaseWatch(instance string) leaseWatch {
	return leaseWatch{holder: instance + "/" + strings.ToLower(rand.Text()[:8])}
}

// observe takes the result of a look that began at asked.
func (l *leaseWatch) observe(found checkpoint.Checkpoint, asked time.Time) (free bool, holder Liveness) {
	lease, first := found.Lease, l.seenSince.IsZero()
	if first && path.Dir(lease.Holder) == path.Dir(l.holder) {
		l.predecessor = lease.Holder
	}
	news := lease.Revision > l.last.Lease.Revision
	if lease.Holder != "" && (news || lease != l.seen && lease.Holder != l.holder) {
		l.notBefore = time.Time{} // whoever fenced this process has shown, be it a late commit of its own
	}
	if first || lease != l.seen {
		l.seen, l.seenSince = lease, time.Now()
	}
	if news {
		l.last, l.fencings = found, 0
	}

	silence := asked.Sub(l.seenSince)
	switch {
	case news && !first && lease.Holder != l.holder:
		holder = Alive
	case !l.heldByAnother(), silence >= min(lease.Duration/2, 3*longestRenewal/2):
		holder = Gone
	}
	free = !l.heldByAnother() || lease.Holder == l.predecessor || silence >= lease.Duration
	return free && !asked.Before(l.notBefore), holder
}

// heldByAnother reports on the last look.
func (l *leaseWatch) heldByAnother() bool { return l.seen.Holder != "" && l.seen.Holder != l.holder }

// committed notes a commit of this process.
func (l *leaseWatch) committed(c checkpoint.Checkpoint) { l.last, l.predecessor, l.fencings = c, "", 0 }

// keepOut gives another bridge the time to show in the checkpoint.
func (l *leaseWatch) keepOut(d time.Duration) { l.notBefore, l.predecessor = time.Now().Add(d), "" }

// giveWay keeps out after being fenced: for a lease, and then ever longer while
// nobody gets as far as a commit. Otherwise bridges whose takeovers outlast
// the lease would fence each other for as long as the broker is that slow.
func (l *leaseWatch) giveWay(lease time.Duration) {
	const mostDoublings = 4
	l.keepOut(lease << min(l.fencings, mostDoublings))
	l.fencings++
}
