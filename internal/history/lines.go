package history

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"iggybridge/connector/event"
)

// A logWriter writes each entry as one line.
type logWriter struct {
	out    io.Writer
	asJSON bool

	wroteAny bool
	// line and envelope are those of the last entry. The next one uses their memory again.
	line     []byte
	envelope event.Event
}

func (w *logWriter) write(e Entry) error {
	if w.asJSON {
		w.line = w.appendJSON(w.line[:0], e)
	} else {
		w.line = appendText(w.line[:0], e)
	}
	w.line = append(w.line, '\n')
	w.wroteAny = true
	_, err := w.out.Write(w.line)
	return err
}

// appendJSON numbers the lines of a log as a route numbers its events.
func (w *logWriter) appendJSON(line []byte, e Entry) []byte {
	seq := w.envelope.Seq + 1
	w.envelope = e.Envelope(w.envelope.Data)
	w.envelope.Source = e.Source
	w.envelope.Epoch = "log"
	w.envelope.Seq = seq
	return w.envelope.Append(line)
}

func appendText(line []byte, e Entry) []byte {
	if e.Time.IsZero() {
		line = append(line, "(no time)           "...)
	} else {
		line = e.Time.UTC().AppendFormat(line, time.RFC3339)
	}
	if e.Gap != nil {
		line = append(line, "  GAP"...)
	} else {
		line = append(line, "  op "...)
		line = strconv.AppendUint(line, e.Change.Op, 10)
	}
	line = append(line, "  "...)
	line = append(line, e.Summary()...)
	if e.Change != nil && !e.Change.Exact {
		line = append(line, " (inside a loss)"...)
	}
	return line
}

func writeRightsJSON(out io.Writer, list []Rights) error {
	lines := json.NewEncoder(out)
	for _, rights := range list {
		if err := lines.Encode(rights); err != nil {
			return err
		}
	}
	return nil
}

func writeRightsTable(out io.Writer, list []Rights) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "USER\tCAN\tVIA")
	for _, rights := range list {
		who := strconv.Quote(rights.Username)
		if rights.Topic != "" {
			who += " on topic " + strconv.Quote(rights.Topic)
		}
		can := strings.Join(rights.Can.names(), ", ")
		via := strings.Join(rights.Via, ", ")
		fmt.Fprintf(table, "%s\t%s\t%s\n", who, can, via)
	}
	return table.Flush()
}
