package history

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/internal/base/rawjson"
)

// writeJSONLine escapes what could steer a terminal. It may use the spare room of line.
func writeJSONLine(out io.Writer, line []byte) error {
	_, err := out.Write(append(rawjson.Visible(line), '\n'))
	return err
}

func writeAsJSON(out io.Writer, value any) error {
	line, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return writeJSONLine(out, line)
}

// utcText returns "" for the zero time.
func utcText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

// A logWriter writes each entry as one line.
type logWriter struct {
	out    io.Writer
	format Format
	zone   *time.Location
	sheet  *sheet

	// line and envelope are those of the last entry. The next one uses their memory again.
	line     []byte
	envelope event.Event
}

func newLogWriter(out io.Writer, format Format, zone *time.Location) *logWriter {
	w := &logWriter{out: out, format: format, zone: zone}
	if format == CSV {
		w.sheet = newSheet(out, "time", "op", "actor", "action", "group", "cause",
			"stream", "topic", "consumer_group", "user", "token", "summary", "exact", "from", "to")
	}
	return w
}

func (w *logWriter) write(e Entry) error {
	switch w.format {
	case JSON:
		w.line = w.appendJSON(w.line[:0], e)
		return writeJSONLine(w.out, w.line)
	case CSV:
		return w.writeRow(e)
	}
	w.line = append(w.appendText(w.line[:0], e), '\n')
	_, err := w.out.Write(w.line)
	return err
}

func (w *logWriter) finish() error { return w.sheet.finish() }

// appendJSON numbers the lines of a log as a route numbers its events. The times of a loss are two more attributes.
func (w *logWriter) appendJSON(line []byte, e Entry) []byte {
	seq := w.envelope.Seq + 1
	w.envelope = e.Envelope(w.envelope.Data)
	w.envelope.Source = e.Source
	w.envelope.Epoch = "log"
	w.envelope.Seq = seq
	line = w.envelope.Append(line)

	line = line[:len(line)-len("}")]
	if e.During.From.exists() {
		line = fmt.Appendf(line, `,"from":%q`, FormatTime(e.During.From.Time))
	}
	if e.During.To.exists() {
		line = fmt.Appendf(line, `,"to":%q`, FormatTime(e.During.To.Time))
	}
	return append(line, '}')
}

func (w *logWriter) appendText(line []byte, e Entry) []byte {
	if e.Time.IsZero() {
		line = append(line, "(no time)           "...)
	} else {
		line = e.Time.In(w.zone).AppendFormat(line, time.RFC3339)
	}
	if e.Gap != nil {
		line = append(line, "  GAP"...)
	} else {
		line = append(line, "  op "...)
		line = strconv.AppendUint(line, e.Change.Op, 10)
	}
	line = append(line, "  "...)
	line = append(line, e.Summary()...)
	switch {
	case e.During.cause == lost:
		line = append(line, ", "+e.During.span()...)
	case e.precedesBase:
		line = append(line, " (before the oldest snapshot)"...)
	case e.Change != nil && !e.Change.Exact:
		line = append(line, " (inside a loss)"...)
	}
	return line
}

func (w *logWriter) writeRow(e Entry) error {
	c := e.Change
	op, exact := "", ""
	if c == nil {
		c = &entity.Change{Action: "gap", Group: strings.Join(e.Gap.Lost, " "), Cause: entity.Cause(e.Gap.Reason)}
	} else {
		op, exact = numberCell(c.Op), yesOrNo(c.Exact)
	}
	row := []string{utcText(e.Time), op, textCell(actorName(c.Actor)), string(c.Action), textCell(c.Group), textCell(string(c.Cause))}
	row = append(row, nameCells(c.Names)...)
	return w.sheet.write(append(row, textCell(e.Summary()), exact, utcText(e.During.From.Time), utcText(e.During.To.Time))...)
}

func actorName(actor *entity.Actor) string {
	switch {
	case actor == nil:
		return ""
	case actor.Username == "":
		return fmt.Sprint("user ", actor.UserID)
	}
	return actor.Username
}

func nameCells(n entity.Names) []string {
	return []string{textCell(n.Stream), textCell(n.Topic), textCell(n.ConsumerGroup), textCell(n.User), textCell(n.Token)}
}

func yesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

// A diffWriter writes each difference as one line.
type diffWriter struct {
	out    io.Writer
	format Format
	sheet  *sheet
}

func newDiffWriter(out io.Writer, format Format) diffWriter {
	w := diffWriter{out: out, format: format}
	if format == CSV {
		w.sheet = newSheet(out, "subject", "action", "group", "stream", "topic", "consumer_group", "user", "token", "summary")
	}
	return w
}

type diffLine struct {
	Subject string              `json:"subject"`
	Action  entity.Action       `json:"action"`
	Names   entity.Names        `json:"names"`
	Before  json.RawMessage     `json:"before"`
	After   json.RawMessage     `json:"after"`
	Changes []entity.Difference `json:"changes,omitempty"`
	Granted []entity.Grant      `json:"granted,omitempty"`
	Revoked []entity.Grant      `json:"revoked,omitempty"`
}

func (w diffWriter) write(subject string, c *entity.Change) error {
	switch w.format {
	case JSON:
		return writeAsJSON(w.out, diffLine{
			Subject: subject, Action: c.Action, Names: c.Names,
			Before: c.Before, After: c.After, Changes: c.Changes, Granted: c.Granted, Revoked: c.Revoked,
		})
	case CSV:
		row := append([]string{textCell(subject), string(c.Action), c.Group}, nameCells(c.Names)...)
		return w.sheet.write(append(row, textCell(c.Summary))...)
	}
	_, err := fmt.Fprintln(w.out, c.Summary)
	return err
}

func (w diffWriter) finish() error { return w.sheet.finish() }
