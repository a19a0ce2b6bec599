// Package follow turns Iggy's log into the steps of a feed, or of a destination
// of keys. It knows nothing of leases, batches or brokers.
//
// A [Follower] lives as long as its pipeline. For each term it decides where to
// begin (resume.go), and runs a publisher (publisher.go), which does one thing
// at a time: find the start (start.go), publish the next page (follow.go), or
// rebuild from a snapshot (rebuild.go). Which of them is due depends on the
// feed's state. state.go has the states and their transitions. Between terms it
// keeps what Iggy might evict (kept.go). At all times it counts the changes that
// Iggy has evicted and the destination lacks (evicted.go).
//
// A renderer makes the messages: events (events.go), or writes to keys (keys.go).
package follow
