package settings

import (
	"strings"
	"time"
	"unicode"

	"iggybridge/internal/base/human"
)

// A moment is a variable that [ParseMoment] reads.
type moment struct {
	at     time.Time
	isDate bool
}

func (m *moment) Decode(text string) (err error) {
	if m.at, err = human.ParseMoment(text, time.Now()); err != nil {
		return invalid(text, err.Error())
	}
	m.isDate = strings.ContainsAny(text, "-/") && !strings.ContainsFunc(text, func(r rune) bool { return r == ':' || unicode.IsLetter(r) })
	return nil
}
