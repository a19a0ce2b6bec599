package human

import (
	"testing"
	"time"
)

func FuzzDurationsAgreeWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{"50ms", "1h30m", "1.5 days", "0", "-1s", "1e9h", ".5s", "99999999999999999999w"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseDuration(text)
		want, wantErr := time.ParseDuration(text)
		if err == nil && (got < 0 || wantErr == nil && (got-want).Abs() > time.Duration(len(text))+want/1e12) {
			t.Errorf("%q gave %v, and the standard library %v", text, got, want)
		}
	})
}

func FuzzMomentsAgreeWithRFC3339(f *testing.F) {
	for _, seed := range []string{"2025-10-13T12:00:00Z", "2025/10/13 12:00 utc", "2025-10-13", "2h", "1969-12-31T23:59:59Z", "2025-10-13T12:00:00.5+02:00"} {
		f.Add(seed)
	}
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseMoment(text, now)
		want, wantErr := time.Parse(time.RFC3339, text)
		if err == nil && (got.Unix() < 0 || wantErr == nil && !got.Equal(want)) || err != nil && wantErr == nil && want.Unix() >= 0 {
			t.Errorf("%q gave %v (%v), and the standard library %v (%v)", text, got, err, want, wantErr)
		}
	})
}
