package connector

import (
	"errors"
	"fmt"
	"time"
)

// ErrFenced is wrapped by the error of a commit that was refused because
// another bridge has the destination, or is acquiring it and may not show in its
// checkpoint yet. This bridge then keeps out until it shows, or for a whole lease.
var ErrFenced = errors.New("fenced by another bridge")

// A TooLargeError means that nothing was stored, because one message exceeds a
// limit. Those before it are delivered, and it is offered again until it fits.
type TooLargeError struct {
	// Index is the message's place in the batch.
	Index int
	// Limit is in bytes, and Setting is what to raise.
	Limit   int
	Setting string
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("too large for the limit of %d bytes: raise %s, and delivery goes on", e.Limit, e.Setting)
}

// A BusyError means that the checkpoint was not stored, and that the
// destination wants no messages for a while. They are offered again after
// Wait, and the lease is renewed meanwhile.
type BusyError struct {
	Wait time.Duration
	// Delivered counts the first messages that a [Sink] has published all the
	// same. The checkpoint moves past them, and they are not offered again.
	Delivered int
	// Err says what went wrong, for the log and the status. Fewer messages are then
	// offered at a time. It is nil if the sink only keeps to a pace, which is no problem.
	Err error
}

func (e *BusyError) Error() string {
	wait := e.Wait.Round(time.Millisecond)
	if e.Err == nil {
		return fmt.Sprintf("busy for %s", wait)
	}
	return fmt.Sprintf("%v (trying again in %s)", e.Err, wait)
}

func (e *BusyError) Unwrap() error { return e.Err }

// ErrRefused matches the errors that only an operator can cure: wrong
// credentials, a missing permission, an unfit destination. One stops a sink
// that has never reached its server before; later on it is retried like any other.
var ErrRefused = errors.New("refused")

// Refuse formats an error that matches [ErrRefused].
func Refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

type refusal struct{ error }

func (r refusal) Is(target error) bool { return target == ErrRefused }
func (r refusal) Unwrap() error        { return r.error }

// Stop formats an error with which a sink ends its delivery for good, at any
// time. The cursor stays before the messages that were offered.
func Stop(format string, args ...any) error { return stop{fmt.Errorf(format, args...)} }

type stop struct{ error }

func (s stop) Unwrap() error { return s.error }

// Stops reports whether err comes from [Stop].
func Stops(err error) bool {
	_, ok := errors.AsType[stop](err)
	return ok
}
