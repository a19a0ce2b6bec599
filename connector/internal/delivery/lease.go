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
	// self is this process's name on a lease: the instance's, and a random part, since two processes may share that.
	self string
	// newest is the newest checkpoint that was committed, or seen and trusted. A destination
	// that shows an older one has been deleted or rolled back.
	newest checkpoint.Checkpoint

	// seen is the lease at the last look. It has not changed since seenSince.
	seen      checkpoint.Lease
	seenSince time.Time
	// predecessor is the holder at the first look, if it had this instance's name. Its lease is not waited out.
	predecessor string
	// keepOutUntil is when this process may take the lease again.
	keepOutUntil time.Time
	// fencings counts how often this process was fenced since anybody last committed.
	fencings int
}

func newLeaseWatch(instance string) leaseWatch {
	return leaseWatch{self: instance + "/" + strings.ToLower(rand.Text()[:8])}
}

// observe takes the result of a look that began at asked.
func (l *leaseWatch) observe(found checkpoint.Checkpoint, asked time.Time) (free bool, holder Liveness) {
	lease := found.Lease
	isFirstLook := l.seenSince.IsZero()
	hasChanged := lease != l.seen
	isNewest := lease.Revision > l.newest.Lease.Revision
	if found.Unproven { // its revision means nothing
		isNewest = hasChanged && found.Exists()
	}
	isOurs := lease.Holder == l.self

	if isFirstLook && path.Dir(lease.Holder) == path.Dir(l.self) {
		l.predecessor = lease.Holder
	}
	// What fenced this process may also be a late commit of its own.
	fencerHasShown := lease.Holder != "" && (isNewest || hasChanged && !isOurs)
	if fencerHasShown {
		l.keepOutUntil = time.Time{}
	}
	if isFirstLook || hasChanged {
		l.seen = lease
		l.seenSince = time.Now()
	}
	if isNewest {
		l.fencings = 0
	}
	if isNewest && !found.Unproven {
		l.newest = found
	}

	silence := asked.Sub(l.seenSince)
	missedARenewal := silence >= min(lease.Duration/2, 3*longestRenewal/2)
	switch {
	case isNewest && !isFirstLook && !isOurs:
		holder = Alive
	case !l.heldByAnother() || missedARenewal:
		holder = Gone
	default:
		holder = Unknown
	}
	free = !l.heldByAnother() || lease.Holder == l.predecessor || silence >= leaseDuration(found)
	keepsOut := asked.Before(l.keepOutUntil)
	return free && !keepsOut, holder
}

// heldByAnother reports on the last look.
func (l *leaseWatch) heldByAnother() bool { return l.seen.Holder != "" && l.seen.Holder != l.self }

// committed notes a commit of this process.
func (l *leaseWatch) committed(c checkpoint.Checkpoint) {
	l.newest = c
	l.predecessor = ""
	l.fencings = 0
}

// keepOut gives another bridge the time to show in the checkpoint.
func (l *leaseWatch) keepOut(d time.Duration) {
	l.keepOutUntil = time.Now().Add(d)
	l.predecessor = ""
}

// giveWay keeps out after being fenced: for a lease, and then ever longer while
// nobody gets as far as a commit. Otherwise bridges whose takeovers outlast
// the lease would fence each other for as long as the broker is that slow.
func (l *leaseWatch) giveWay(lease time.Duration) {
	const mostDoublings = 4
	l.keepOut(lease << min(l.fencings, mostDoublings))
	l.fencings++
}
