package entity

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"iggybridge/connector/event"
	"iggybridge/internal/base/rawjson"
)

// Parse reads the data of an event that a route sent. For a type that only a
// newer bridge sends, none of Change, Gap and Synced is set.
func Parse(envelope event.Event) (Event, error) {
	e := Event{ID: envelope.ID, Subject: envelope.Subject, Time: envelope.Time, LogID: envelope.LogID}
	var err error
	switch envelope.Kind() {
	case event.KindEntity:
		e.Change = new(Change)
		err = json.Unmarshal(envelope.Data, e.Change)
		e.Change.Before, e.Change.After = nullToNil(e.Change.Before), nullToNil(e.Change.After)
	case event.KindGap:
		e.Gap = new(Gap)
		err = json.Unmarshal(envelope.Data, e.Gap)
	case event.KindSynced:
		e.Synced = new(Synced)
		err = json.Unmarshal(envelope.Data, e.Synced)
	}
	if err != nil {
		return Event{}, fmt.Errorf("the data of event %.80q is malformed: %w", envelope.ID, err)
	}
	return e, nil
}

// appendJSON splices raw values in, since encoding/json would respell the record, and slowly.
func (c *Change) appendJSON(b []byte) []byte {
	const usualRest = 400
	w := jsonWriter(slices.Grow(b, usualRest+len(c.Before)+len(c.After)+len(c.Record)+len(c.Summary)))
	w.add("{")
	w.text("group", c.Group)
	w.text("action", string(c.Action))
	w.text("cause", string(c.Cause))
	w.number("op", c.Op)
	w.name("exact")
	w.add(strconv.FormatBool(c.Exact))
	w.text("kind", c.Kind)
	if c.Actor != nil {
		w.actor(c.Actor)
	}
	w.names(c.Names)
	if !slices.Contains(c.Omitted, "before") {
		w.raw("before", nilToNull(c.Before))
	}
	w.raw("after", nilToNull(c.After))
	if len(c.Changes) > 0 {
		w.changes(c.Changes)
	}
	if len(c.Granted) > 0 {
		w.raw("granted", marshal(c.Granted))
	}
	if len(c.Revoked) > 0 {
		w.raw("revoked", marshal(c.Revoked))
	}
	if len(c.Removed) > 0 {
		w.raw("removed", marshal(c.Removed))
	}
	if len(c.Omitted) > 0 {
		w.raw("omitted", marshal(c.Omitted))
	}
	w.text("summary", c.Summary)
	if c.Record != nil {
		w.raw("record", c.Record)
	}
	w.add("}")
	return w
}

// A jsonWriter is the JSON of a change, as far as it has been written.
type jsonWriter []byte

func (w *jsonWriter) add(syntax string) { *w = append(*w, syntax...) }

// name begins a member of the object that is open.
func (w *jsonWriter) name(name string) {
	if isFirst := (*w)[len(*w)-1] == '{'; !isFirst {
		w.add(",")
	}
	w.add(`"`)
	w.add(name)
	w.add(`":`)
}

func (w *jsonWriter) raw(name string, value []byte) {
	w.name(name)
	*w = append(*w, value...)
}

func (w *jsonWriter) number(name string, n uint64) {
	w.name(name)
	*w = strconv.AppendUint(*w, n, 10)
}

// text leaves out an empty one.
func (w *jsonWriter) text(name, text string) {
	if text != "" {
		w.name(name)
		start := len(*w)
		*w = rawjson.AppendText(*w, text)
		*w = append((*w)[:start], rawjson.Visible((*w)[start:])...)
	}
}

func (w *jsonWriter) actor(a *Actor) {
	w.name("actor")
	w.add("{")
	w.number("user_id", uint64(a.UserID))
	w.text("username", a.Username)
	w.add("}")
}

func (w *jsonWriter) names(n Names) {
	w.name("names")
	w.add("{")
	w.text("stream", n.Stream)
	w.text("topic", n.Topic)
	w.text("consumer_group", n.ConsumerGroup)
	w.text("user", n.User)
	w.text("token", n.Token)
	w.add("}")
}

func (w *jsonWriter) changes(differences []Difference) {
	w.name("changes")
	w.add("[")
	for i, d := range differences {
		if i > 0 {
			w.add(",")
		}
		w.add(`{"path":`)
		*w = rawjson.AppendText(*w, d.Path)
		w.raw("from", d.From)
		w.raw("to", d.To)
		w.add("}")
	}
	w.add("]")
}

func marshal[T *Gap | *Synced | []Grant | []string | map[string]int](value T) []byte {
	data, _ := json.Marshal(value) // strings and numbers cannot fail
	return rawjson.Visible(data)
}

func nilToNull(value []byte) []byte {
	if value == nil {
		return []byte("null")
	}
	return value
}

func nullToNil(value []byte) []byte {
	if string(value) == "null" {
		return nil
	}
	return value
}
