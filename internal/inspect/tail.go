package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"iggybridge/connector"
	"iggybridge/connector/consumer"
	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
)

// TailEvents prints a feed from its start, one event a line, until ctx ends. It leaves out repeats.
func TailEvents(ctx context.Context, scan Scan, out io.Writer) error {
	t := eventTail{names: names{}}
	return tail(ctx, scan, out, t.line)
}

// TailState prints the keys of a state sink, and then each write, until ctx ends.
func TailState(ctx context.Context, scan Scan, out io.Writer) error {
	t := stateTail{names: names{}}
	return tail(ctx, scan, out, t.line)
}

// TailRoute prints a route's summaries from its start, one a line, until ctx ends. It leaves out repeats.
func TailRoute(ctx context.Context, scan Scan, out io.Writer) error {
	var t routeTail
	return tail(ctx, scan, out, t.line)
}

// tail prints the line for each message, unless that is empty. The end of ctx is its normal way to stop.
func tail(ctx context.Context, scan Scan, out io.Writer, line func(connector.Message) string) error {
	err := scan.follow(ctx, func(m connector.Message) error {
		text := line(m)
		if text == "" {
			return nil
		}
		_, err := fmt.Fprintln(out, text)
		return err
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

type eventTail struct {
	sequence consumer.Sequence
	names    names
	logID    string
}

func (t *eventTail) line(m connector.Message) string {
	e, err := consumer.Decode(m.Body)
	if err != nil && !errors.Is(err, consumer.ErrNotUnderstood) {
		return foreignLine(m.Body)
	}
	place := t.sequence.Observe(e)
	if place == consumer.Repeat {
		return ""
	}
	idsMayBeReused := place == consumer.AfterGap || e.Started != nil || e.LogID != t.logID
	if idsMayBeReused {
		clear(t.names)
	}
	t.logID = e.LogID
	return dated(e.Event, place, t.describe(e))
}

// dated puts the event's time before its text, and a line before that if events are missing.
func dated(e event.Event, place consumer.Place, text string) string {
	at := "-"
	if !e.Time.IsZero() {
		at = e.Time.UTC().Format("2006-01-02T15:04:05.000Z")
	}
	if place == consumer.AfterGap {
		at = "gap: events are missing here\n" + at
	}
	return at + " " + text
}

func (t *eventTail) describe(e consumer.Event) string {
	_, unknown := e.Record.(consumer.UnknownRecord)
	isKnownRecord := e.Record != nil && !unknown && iggy.GroupOf(e.Subject) != 0
	switch {
	case e.Started != nil:
		text := fmt.Sprintf("op %d rebuild started, reason %q", e.Started.Op, e.Started.Reason)
		if len(e.Started.Lost) > 0 {
			text += fmt.Sprintf(", changes may be lost in %q", strings.Join(e.Started.Lost, ","))
		}
		return text
	case e.Completed != nil:
		return fmt.Sprintf("op %d rebuild completed, %d items", e.Completed.Op, e.Completed.Items)
	case e.Heartbeat != nil:
		return fmt.Sprintf("op %d heartbeat", e.Heartbeat.Op)
	case e.Item != nil:
		return "item " + t.names.describe(e.Item.Subject(), e.Data)
	case isKnownRecord:
		return t.describeRecord(e)
	}
	kind := strings.TrimPrefix(e.Type, event.TypePrefix)
	return printable([]byte(kind)) + " " + printable(e.Data)
}

func (t *eventTail) describeRecord(e consumer.Event) string {
	head := e.Record.Head()
	text := fmt.Sprintf("op %d %s %s", head.Op, head.Kind, t.names.describe(e.Subject, e.Data))
	if head.ActorUserID != nil {
		text += ", by " + t.names.user(*head.ActorUserID)
	}
	if strings.HasSuffix(head.Kind, "_deleted") {
		delete(t.names, e.Subject)
	}
	return text
}

type routeTail struct{ sequence consumer.Sequence }

func (t *routeTail) line(m connector.Message) string {
	envelope, err := event.Decode(m.Body)
	if err != nil {
		return foreignLine(m.Body)
	}
	e, _ := entity.Parse(envelope) // after an error it holds nothing
	if e.Change == nil && e.Gap == nil && e.Synced == nil {
		return foreignLine(m.Body)
	}
	place := t.sequence.Observe(consumer.Event{Event: envelope})
	if place == consumer.Repeat {
		return ""
	}
	return dated(envelope, place, printable([]byte(e.Summary())))
}

type stateTail struct {
	names  names
	status connector.StateStatus
}

func (t *stateTail) line(m connector.Message) string {
	switch {
	case m.Subject == connector.StatusKey:
		return t.statusLine(parseStatus(m.Body))
	case iggy.GroupOf(m.Subject) == 0:
		return ""
	case m.Body == nil:
		path := t.names.path(m.Subject)
		delete(t.names, m.Subject)
		return "deleted " + path
	case !json.Valid(m.Body):
		return fmt.Sprintf("damaged %s: %s", t.names.path(m.Subject), printable(m.Body))
	}
	return "set " + t.names.describe(m.Subject, m.Body)
}

// statusLine is empty if only the op has moved, as it does with every page.
func (t *stateTail) statusLine(status connector.StateStatus) string {
	before := t.status
	t.status = status
	if status.LogID == before.LogID && status.Syncing == before.Syncing {
		return ""
	}
	return fmt.Sprintf("status op %d, log %.80q, syncing %t", status.Op, status.LogID, status.Syncing)
}
