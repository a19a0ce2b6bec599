package settings

import (
	"reflect"
	"strconv"
	"strings"
	"testing"
)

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
		if err != nil && strings.Contains(err.Error(), password) || err == nil && strings.Contains(a.Scheme+a.HostPort("")+a.Path, password) {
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
