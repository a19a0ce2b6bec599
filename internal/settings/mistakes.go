package settings

import (
	"errors"
	"fmt"
	"strconv"
)

// Err has one line for each mistake.
func (r *Reader) Err() error { return errors.Join(r.mistakes...) }

// Fail notes a mistake in the variable, unless its value has been refused already.
func (r *Reader) Fail(field any, format string, args ...any) {
	if v := r.find(field); !v.refused {
		r.Note(fmt.Errorf("%s: %w", v.name, fmt.Errorf(format, args...)))
	}
}

// Note adds a mistake that itself names what it is in, such as a whole sink.
func (r *Reader) Note(mistake error) { r.mistakes = append(r.mistakes, mistake) }

func (r *Reader) refuse(v *variable, why error) {
	r.Fail(v.field, "%w", why)
	v.refused = true
}

// RequireWith notes a mistake if other is set and field is not.
func (r *Reader) RequireWith(field, other any) {
	if r.Given(other) && !r.Given(field) {
		r.Fail(field, "it is missing, although %s is set", r.Name(other))
	}
}

// Complete reports whether every required variable of the struct is set.
func (r *Reader) Complete(spec any) bool { return len(r.missing(spec)) == 0 }

// Require is like [Reader.Complete], and notes the mistakes. The user is the likes of "the sink nats".
func (r *Reader) Require(spec any, user string) bool {
	missing := r.missing(spec)
	for _, v := range missing {
		r.refuse(v, fmt.Errorf("it is missing, although %s needs it", user))
	}
	return len(missing) == 0
}

func (r *Reader) missing(spec any) (list []*variable) {
	for _, v := range r.within(spec) {
		required, _ := strconv.ParseBool(v.tags.Get("required"))
		hasValue := v.givenAs != "" || v.tags.Get("default") != ""
		if required && !hasValue {
			list = append(list, v)
		}
	}
	return list
}
