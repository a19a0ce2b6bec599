package human_test

import (
	"strings"
	"testing"
	"time"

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
