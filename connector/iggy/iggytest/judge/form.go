package judge

import (
	"bytes"
	"regexp"
	"strings"
	"time"
)

// lastTimestamp is the end of the year 9999, after which RFC 3339 has no form.
const lastTimestamp = 253402300800e6 - 1

var namePattern = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

// checkForm judges one event on its own.
func checkForm(e *event, t truth, source string) error {
	switch {
	case e.specVersion != "1.0" || e.contentType != "application/json" || e.source != source:
		return e.breaks(ErrMalformed, "specversion, datacontenttype and source are %q, %q and %q", e.specVersion, e.contentType, e.source)
	case len(t.withLogID(e.logID)) == 0:
		return e.breaks(ErrMalformed, "the server never had the log %s", e.logID)
	case e.prevEpoch != "" && e.seq != 1:
		return e.breaks(ErrMalformed, "only seq 1 may carry prevepoch")
	case e.kind == change:
		return checkChangeForm(e, t)
	}
	if _, err := time.Parse(time.RFC3339Nano, e.time); err != nil {
		return e.breaks(ErrMalformed, "the time %q is not RFC 3339", e.time)
	}
	if e.kind == item {
		group, err := groupsNamed(strings.TrimPrefix(e.typ, typePrefix+"item."))
		if err != nil || group != groupOfSubject(e.subject) {
			return e.breaks(ErrMalformed, "the type does not fit the subject %q", e.subject)
		}
	} else if e.subject != "" {
		return e.breaks(ErrMalformed, "it has the subject %q", e.subject)
	}
	return nil
}

func checkChangeForm(e *event, t truth) error {
	at, found := t.find(e)
	if !found {
		return e.breaks(ErrMalformed, "the log %s never had the record %s", e.logID, e.id)
	}
	e.record = at
	r := at.following()
	typ := typePrefix + "change." + r.Group + "." + r.Kind
	if !namePattern.MatchString(r.Group) || !namePattern.MatchString(r.Kind) {
		typ = typePrefix + "change.unknown"
	}
	_, knownKind := effects[r.Kind]
	subjectUnknown := r.Subject == "" && knownKind // appended raw, so the simulator named no entity
	switch {
	case !bytes.Equal(e.data, r.Raw):
		return e.breaks(ErrMalformed, "the data is\n%.600s\nbut the server sent\n%.600s", e.data, r.Raw)
	case e.typ != typ:
		return e.breaks(ErrMalformed, "the type should be %s", typ)
	case e.subject != r.Subject && !subjectUnknown:
		return e.breaks(ErrMalformed, "the subject is %q, not %q", e.subject, r.Subject)
	case !showsTimestamp(e.time, r.Timestamp):
		return e.breaks(ErrMalformed, "the time %q is not the record's timestamp %d", e.time, r.Timestamp)
	}
	return nil
}

func showsTimestamp(text string, micros uint64) bool {
	if micros > lastTimestamp {
		return text == ""
	}
	at, err := time.Parse(time.RFC3339Nano, text)
	return err == nil && at.Equal(time.UnixMicro(int64(micros)))
}
