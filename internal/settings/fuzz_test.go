package settings

import (
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"
)

func FuzzDurationsAgreeWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{"50ms", "1h30m", "1.5 days", "0", "-1s", "1e9h", ".5s", "99999999999999999999w"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := parseDuration(text)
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

func FuzzSizesStayWithinBounds(f *testing.F) {
	for _, seed := range []string{"64MiB", "500 KB", "1e3", "0.0001k", "99999999999999999999GiB"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var size Size
		if err := size.Decode(text); err == nil && (size < 0 || size > 1<<40) {
			t.Errorf("%q gave %d", text, size)
		}
	})
}

func FuzzNoPasswordLeavesAnAddress(f *testing.F) {
	f.Add("http://user:", "@host:3000/path")
	f.Add("user:a/b?", "#@[::1]")
	f.Add("nats://", "@bad host")
	f.Fuzz(func(t *testing.T, before, after string) {
		const password = "hunter2"
		if !strings.Contains(after, "@") || strings.Contains(strings.ToLower(before+after), password) || strings.Contains(after, "://") {
			return
		}
		a, err := parseAddress(before + password + after)
		if err != nil && strings.Contains(err.Error(), password) || err == nil && strings.Contains(a.scheme+a.hostPort("")+a.path, password) {
			t.Errorf("%q and %q gave %+v, %v", before, after, a, err)
		}
	})
}

func FuzzWholeNumbersAreDecimal(f *testing.F) {
	for _, seed := range []string{"010", "+7", "-0", "0x10", "0b1", "1_000", "1e3", "1.0", "1/1", "9223372036854775808"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var got int64
		err := decode(text, reflect.ValueOf(&got).Elem(), "")
		want, wantErr := strconv.ParseInt(text, 10, 64)
		if (err == nil) != (wantErr == nil) || err == nil && got != want {
			t.Errorf("%q gave %d (%v), and the standard library %d (%v)", text, got, err, want, wantErr)
		}
	})
}
