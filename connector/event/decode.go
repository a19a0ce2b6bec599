package event

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"iggybridge/internal/base/rawjson"
)

var errNotJSON = errors.New("it is not a JSON object")

// Decode reads one message of the feed or of a route. The result shares no memory with it.
func Decode(message []byte) (Event, error) {
	var e Event
	if err := e.read(message); err != nil {
		return Event{}, fmt.Errorf("not an event of the feed: %w", err)
	}
	hasOurType := strings.HasPrefix(e.Type, TypePrefix) || e.OfRoute()
	if !hasOurType || e.Epoch == "" || len(e.Data) == 0 {
		return Event{}, errors.New("not an event of the feed: it lacks an iggy.metadata or iggy.entity type, an epoch or data")
	}
	return e, nil
}

func (e *Event) read(message []byte) (err error) {
	set := func(name, value []byte) {
		if malformed := e.set(name, value); malformed != nil && err == nil {
			err = fmt.Errorf("its %q is malformed: %w", name, malformed)
		}
	}
	if rawjson.PlainMembers(message, set) {
		return err
	}
	if !rawjson.IsObject(message) || !jsontext.Value(message).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		return errNotJSON
	}
	for name, value := range rawjson.Members(message) {
		set(name, value)
	}
	return err
}

func (e *Event) set(attribute, value []byte) (err error) {
	switch string(attribute) {
	case "id":
		e.ID, err = decodeText(value)
	case "source":
		e.Source, err = decodeText(value)
	case "type":
		e.Type, err = decodeText(value)
	case "subject":
		e.Subject, err = decodeText(value)
	case "time":
		err = e.Time.UnmarshalJSON(value)
	case "logid":
		e.LogID, err = decodeText(value)
	case "epoch":
		e.Epoch, err = decodeText(value)
	case "seq":
		e.Seq, err = decodeCount(value)
	case "prevepoch":
		e.PrevEpoch, err = decodeText(value)
	case "prevseq":
		e.PrevSeq, err = decodeCount(value)
	case "reason":
		var reason string
		reason, err = decodeText(value)
		e.Reason = Reason(reason)
	case "groups":
		e.Groups, err = decodeText(value)
	case "lost":
		e.Lost, err = decodeText(value)
	case "data":
		e.Data = bytes.Clone(value)
	}
	return err
}

func decodeText(value []byte) (string, error) {
	if value[0] != '"' && string(value) != "null" {
		return "", errors.New("it is not a string")
	}
	return rawjson.Text(value), nil
}

func decodeCount(value []byte) (uint64, error) {
	if string(value) == "null" {
		return 0, nil
	}
	return strconv.ParseUint(string(rawjson.Unquote(value)), 10, 64)
}
