package judge

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

type kind int

const (
	change kind = iota + 1
	started
	item
	completed
	heartbeat
)

const typePrefix = "iggy.metadata."

// reasons is ordered from the mildest to the gravest.
var reasons = []string{"periodic", "requested", "groups_changed", "initial", "expired", "destination_lost", "reset"}

// event is a decoded message. An attribute that is absent is empty or zero.
type event struct {
	index int // in the feed
	kind  kind

	specVersion, contentType, source string
	id, typ, subject, time, logID    string
	epoch, prevEpoch                 string
	seq, prevSeq                     uint64
	data                             json.RawMessage

	// From the data.
	op             uint64
	ordinal        uint32
	checksum       string
	reason         string
	groups, lost   groupSet
	items, lastSeq uint64

	record mark // of a change: just before its record, once checkForm has found that
}

func (e *event) breaks(guarantee error, format string, args ...any) error {
	return fmt.Errorf("%w: event %d (%s, epoch %s, seq %d): %s",
		guarantee, e.index, strings.TrimPrefix(e.typ, typePrefix), e.epoch, e.seq, fmt.Sprintf(format, args...))
}

// object is a JSON object. Unlike a struct it matches names exactly, and tells absent from empty.
type object map[string]json.RawMessage

// reader takes typed members from an object and keeps what was wrong with them.
type reader struct {
	object
	err error
}

func newReader(raw []byte) *reader {
	var r reader
	r.err = json.Unmarshal(raw, &r.object)
	return &r
}

func (r *reader) fail(name, want string) {
	r.err = errors.Join(r.err, fmt.Errorf("%s is not %s", name, want))
}

func (r *reader) has(name string) bool { return r.object[name] != nil }

func (r *reader) text(name string) (s string) {
	raw := r.object[name]
	if len(raw) > 2 && raw[0] == '"' && !slices.Contains(raw, '\\') { // nearly always, and far quicker
		return string(raw[1 : len(raw)-1])
	}
	if json.Unmarshal(raw, &s) != nil || s == "" {
		r.fail(name, "a string with content")
	}
	return s
}

func (r *reader) optionalText(name string) string {
	if !r.has(name) {
		return ""
	}
	return r.text(name)
}

func (r *reader) number(name string) uint64 {
	n, err := strconv.ParseUint(string(r.object[name]), 10, 64)
	if err != nil {
		r.fail(name, "a whole number")
	}
	return n
}

func (r *reader) decimal(name string) uint64 {
	text := r.text(name)
	n, _ := strconv.ParseUint(text, 10, 64)
	if strconv.FormatUint(n, 10) != text {
		r.fail(name, "a decimal string")
	}
	return n
}

func (r *reader) groups(name string) groupSet {
	var names []string
	notList := json.Unmarshal(r.object[name], &names) != nil || names == nil
	s, err := groupsNamed(names...)
	if notList || err != nil {
		r.fail(name, "a list of groups")
	}
	return s
}

func decode(raw []byte) (*event, error) {
	r := newReader(raw)
	if r.err != nil {
		return nil, r.err
	}
	e := &event{
		specVersion: r.text("specversion"), contentType: r.text("datacontenttype"), source: r.text("source"),
		id: r.text("id"), typ: r.text("type"), subject: r.optionalText("subject"), time: r.optionalText("time"),
		logID: r.text("logid"), epoch: r.text("epoch"), data: r.object["data"],
	}
	e.kind = kindOfType(e.typ)
	if e.kind == 0 {
		r.fail("type", "one of the feed's")
	}
	if e.kind != heartbeat {
		e.seq = r.decimal("seq")
	} else if r.has("seq") {
		r.fail("seq", "absent from a heartbeat")
	}
	if r.has("prevepoch") || r.has("prevseq") {
		e.prevEpoch = r.text("prevepoch")
		e.prevSeq = r.decimal("prevseq")
	}
	if r.err != nil {
		return nil, r.err
	}
	if err := e.decodeData(); err != nil {
		return nil, fmt.Errorf("data: %w", err)
	}
	return e, nil
}

func kindOfType(typ string) kind {
	switch tail, ok := strings.CutPrefix(typ, typePrefix); {
	case !ok:
		return 0
	case strings.HasPrefix(tail, "change."):
		return change
	case strings.HasPrefix(tail, "item."):
		return item
	case tail == "rebuild.started":
		return started
	case tail == "rebuild.completed":
		return completed
	case tail == "heartbeat":
		return heartbeat
	}
	return 0
}

func (e *event) decodeData() error {
	switch e.kind {
	case item: // it is compared whole
		return nil
	case change: // so is this, with the record that the id names
		return e.decodeChangeID()
	}
	r := newReader(e.data)
	e.op = r.number("op")
	if r.text("log_id") != e.logID {
		r.fail("log_id", "the event's logid")
	}
	switch e.kind {
	case started:
		e.reason = r.text("reason")
		e.groups = r.groups("groups")
		e.lost = r.groups("lost")
		if !slices.Contains(reasons, e.reason) {
			r.fail("reason", "a known one")
		}
	case completed:
		e.items = r.number("items")
	default:
		e.lastSeq = r.number("last_seq")
	}
	return r.err
}

func (e *event) decodeChangeID() error {
	parts := strings.Split(e.id, "-")
	if len(parts) == 3 {
		e.op, _ = strconv.ParseUint(parts[0], 10, 64)
		ordinal, _ := strconv.ParseUint(parts[1], 10, 32)
		e.ordinal = uint32(ordinal)
		e.checksum = parts[2]
	}
	if e.id != fmt.Sprintf("%d-%d-%s", e.op, e.ordinal, e.checksum) {
		return errors.New("the id is not op-ordinal-checksum")
	}
	return nil
}
