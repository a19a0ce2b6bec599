package examples

import (
	"errors"
	"fmt"
	"io"

	"iggybridge/connector/consumer"
)

// Audit writes a line for each change, and one wherever changes may be missing.
func Audit(out io.Writer) func([]byte) error {
	var sequence consumer.Sequence
	return func(message []byte) error {
		e, err := consumer.Decode(message)
		if err != nil {
			return err
		}
		switch sequence.Observe(e) {
		case consumer.Repeat:
			return nil
		case consumer.AfterGap:
			_, err = fmt.Fprintln(out, "LOST between the bridge and here")
		}
		var written error
		if e.Started != nil && len(e.Started.Lost) > 0 {
			_, written = fmt.Fprintln(out, "LOST before the bridge:", e.Started.Reason, e.Started.Lost)
		} else if e.Record != nil {
			_, written = fmt.Fprintf(out, "%s/%s %s %s\n", e.LogID, e.ID, e.Record.Head().Kind, e.Data)
		}
		return errors.Join(err, written)
	}
}
