package history

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// An accessWriter writes who had access.
type accessWriter struct {
	out    io.Writer
	format Format
	zone   *time.Location
	// topic is the one that was asked about, if any.
	topic string
}

var rightsColumns = []string{"user_id", "username", "stream", "topic", "can", "via"}

func (w accessWriter) cellsOf(r Rights) []string {
	return []string{
		numberCell(uint64(r.UserID)), textCell(r.Username), textCell(r.Stream), textCell(cmp.Or(r.Topic, w.topic)),
		strings.Join(r.Can.Names(), " "), strings.Join(r.Via, " "),
	}
}

// textOf returns the columns USER, ON, CAN and VIA.
func (w accessWriter) textOf(r Rights) string {
	on := "the server"
	if r.Stream != "" {
		on = "stream " + strconv.Quote(r.Stream)
	}
	if topic := cmp.Or(r.Topic, w.topic); topic != "" {
		on = "topic " + strconv.Quote(topic) + " of " + on
	}
	return fmt.Sprintf("%q\t%s\t%s\t%s", r.Username, on, strings.Join(r.Can.Names(), ", "), strings.Join(r.Via, ", "))
}

func (w accessWriter) writeRights(list []Rights) error {
	switch w.format {
	case JSON:
		return writeEach(list, func(r Rights) error { return writeAsJSON(w.out, r) })
	case CSV:
		rows := newSheet(w.out, rightsColumns...)
		return cmp.Or(writeEach(list, func(r Rights) error { return rows.write(w.cellsOf(r)...) }), rows.finish())
	}
	return writeTable(w.out, "USER\tON\tCAN\tVIA", list, w.textOf)
}

// writePeriod puts the gaps first, where a reviewer cannot miss them.
func (w accessWriter) writePeriod(stretches []stretch, gaps []Entry) error {
	if w.format == CSV {
		return w.writePeriodSheet(stretches, gaps)
	}
	if err := writeEach(gaps, newLogWriter(w.out, w.format, w.zone).write); err != nil {
		return err
	}
	if w.format == JSON {
		return writeEach(stretches, w.writeStretchJSON)
	}
	return writeTable(w.out, "FROM\tTO\tUSER\tON\tCAN\tVIA\tGRANTED BY", stretches, func(s stretch) string {
		to, granter := "the end", "-"
		if !s.to.IsZero() {
			to = s.to.In(w.zone).Format(time.RFC3339)
		}
		if s.grantedBy != "" {
			granter = strconv.Quote(s.grantedBy)
		}
		return strings.Join([]string{s.from.In(w.zone).Format(time.RFC3339), to, w.textOf(s.Rights), granter}, "\t")
	})
}

func (w accessWriter) writeStretchJSON(s stretch) error {
	line := struct {
		Rights
		From      string  `json:"from"`
		To        *string `json:"to"`
		GrantedBy string  `json:"granted_by,omitempty"`
	}{Rights: s.Rights, From: utcText(s.from), GrantedBy: s.grantedBy}
	if to := utcText(s.to); to != "" {
		line.To = &to
	}
	return writeAsJSON(w.out, line)
}

func (w accessWriter) writePeriodSheet(stretches []stretch, gaps []Entry) error {
	rows := newSheet(w.out, slices.Concat(rightsColumns, []string{"from", "to", "granted_by", "gap"})...)
	nobody := make([]string, len(rightsColumns))
	err := writeEach(gaps, func(e Entry) error {
		from := laterOf(e.During.From.Time, e.Time)
		return rows.write(append(nobody, utcText(from), utcText(e.During.To.Time), "", textCell(e.Summary()))...)
	})
	if err != nil {
		return err
	}
	err = writeEach(stretches, func(s stretch) error {
		return rows.write(append(w.cellsOf(s.Rights), utcText(s.from), utcText(s.to), textCell(s.grantedBy), "")...)
	})
	return cmp.Or(err, rows.finish())
}

func writeEach[T any](list []T, write func(T) error) error {
	for _, element := range list {
		if err := write(element); err != nil {
			return err
		}
	}
	return nil
}

// writeTable aligns the columns, which tabs part. It writes nothing for an empty list.
func writeTable[T any](out io.Writer, heading string, list []T, line func(T) string) error {
	if len(list) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, heading)
	for _, element := range list {
		fmt.Fprintln(table, line(element))
	}
	return table.Flush()
}
