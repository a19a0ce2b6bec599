package human_test

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"iggybridge/internal/base/human"
)

func TestAMomentIsATimeOrADurationBack(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"2h":                          "2026-03-01T10:00:00Z",
		" 1 day ago":                  "2026-02-28T12:00:00Z",
		"2026-02-01":                  "2026-02-01T00:00:00Z",
		"2026-02-01 14:00 +02:00":     "2026-02-01T12:00:00Z",
		"2026-02-01T14:00:00.000001Z": "2026-02-01T14:00:00.000001Z",
		"2026-02-01 14:00":            "has no time zone",
		"tuesday":                     "is neither a time",
		"-2h":                         "is neither a time",
		"15":                          "is neither a time",
		"":                            "is neither a time",
	} {
		moment, err := human.ParseMoment(text, now)
		got := moment.Format(time.RFC3339Nano)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestATimeIsLocalAndCoversItsLastUnit(t *testing.T) {
	for _, c := range []struct{ zone, text, want string }{
		{"Europe/Berlin", "14:00", "2026-10-26T14:00:00+01:00 2026-10-26T14:00:59.999999999+01:00"},
		{"Europe/Berlin", "9:05:07", "2026-10-26T09:05:07+01:00 2026-10-26T09:05:07.999999999+01:00"},
		{"Europe/Berlin", "Yesterday", "2026-10-25T00:00:00+02:00 2026-10-25T23:59:59.999999999+01:00"},
		{"Europe/Berlin", "yesterday 01:59", "2026-10-25T01:59:00+02:00 2026-10-25T01:59:59.999999999+02:00"},
		{"Europe/Berlin", "yesterday 02:30", "is ambiguous, since a change of clocks repeats it: add +02:00 or +01:00"},
		{"Europe/Berlin", "yesterday 02:30 +01:00", "2026-10-25T02:30:00+01:00 2026-10-25T02:30:59.999999999+01:00"},
		{"Europe/Berlin", "2026-03-29 02:30", "was skipped"},
		{"Europe/Berlin", "2026-03-29t12:00:00.5z", "2026-03-29T14:00:00.5+02:00 2026-03-29T14:00:00.5+02:00"},
		{"America/Santiago", "2026-09-06", "2026-09-06T01:00:00-03:00 2026-09-06T23:59:59.999999999-03:00"},
		{"Pacific/Auckland", "today", "2026-10-27T00:00:00+13:00 "},
		{"UTC", "2 Jan 2026, 15:04:05 UTC", "2026-01-02T15:04:05Z 2026-01-02T15:04:05.999999999Z"},
		{"UTC", "31 Dec 15:04:05", "2025-12-31T15:04:05Z "},
		{"UTC", "2026-02-30", "names a day"},
		{"UTC", "25:00", "names a day or a time of day"},
		{"UTC", "01/02/2026", "is neither"},
		{"UTC", "UTC", "is neither"},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		span, err := human.ParseSpan(c.text, time.Date(2026, 10, 26, 20, 0, 0, 0, time.UTC).In(zone))
		got := span.First.Format(time.RFC3339Nano) + " " + span.Last.Format(time.RFC3339Nano)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%q in %s gives %q, want %q", c.text, c.zone, got, c.want)
		}
	}
}
