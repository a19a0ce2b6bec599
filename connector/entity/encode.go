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
	b = slices.Grow(b, usualRest+len(c.Before)+len(c.After)+len(c.Record)+len(c.Summary))
	b = rawjson.AppendText(append(b, `{"group":`...), c.Group)
	b = appendText(b, "action", string(c.Action))
	b = appendText(b, "cause", string(c.Cause))
	b = strconv.AppendUint(appendName(b, "op"), c.Op, 10)
	b = strconv.AppendBool(appendName(b, "exact"), c.Exact)
	b = appendText(b, "kind", c.Kind)
	if c.Actor != nil {
		b = strconv.AppendUint(append(b, `,"actor":{"user_id":`...), uint64(c.Actor.UserID), 10)
		b = append(appendText(b, "username", c.Actor.Username), '}')
	}
	b = append(b, `,"names":{`...)
	b = appendText(b, "stream", c.Names.Stream)
	b = appendText(b, "topic", c.Names.Topic)
	b = appendText(b, "consumer_group", c.Names.ConsumerGroup)
	b = appendText(b, "user", c.Names.User)
	b = append(appendText(b, "token", c.Names.Token), '}')
	if !slices.Contains(c.Omitted, "before") {
		b = append(appendName(b, "before"), nilToNull(c.Before)...)
	}
	b = append(appendName(b, "after"), nilToNull(c.After)...)
	if len(c.Changes) > 0 {
		b = append(b, `,"changes":[`...)
		for _, d := range c.Changes {
			b = rawjson.AppendText(append(b, `{"path":`...), d.Path)
			b = append(appendName(b, "from"), d.From...)
			b = append(append(appendName(b, "to"), d.To...), "},"...)
		}
		b[len(b)-1] = ']'
	}
	if len(c.Granted) > 0 {
		b = append(appendName(b, "granted"), marshal(c.Granted)...)
	}
	if len(c.Revoked) > 0 {
		b = append(appendName(b, "revoked"), marshal(c.Revoked)...)
	}
	if len(c.Removed) > 0 {
		b = append(appendName(b, "removed"), marshal(c.Removed)...)
	}
	if len(c.Omitted) > 0 {
		b = append(appendName(b, "omitted"), marshal(c.Omitted)...)
	}
	b = appendText(b, "summary", c.Summary)
	if c.Record != nil {
		b = append(appendName(b, "record"), c.Record...)
	}
	return append(b, '}')
}

func appendName(b []byte, name string) []byte {
	if b[len(b)-1] != '{' {
		b = append(b, ',')
	}
	return append(append(append(b, '"'), name...), `":`...)
}

// appendText leaves out an empty text.
func appendText(b []byte, name, text string) []byte {
	if text == "" {
		return b
	}
	return rawjson.AppendText(appendName(b, name), text)
}

func marshal[T *Gap | *Synced | []Grant | []string | map[string]int](value T) []byte {
	data, _ := json.Marshal(value) // strings and numbers cannot fail
	return data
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
