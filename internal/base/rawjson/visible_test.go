package rawjson_test

import (
	"testing"

	"iggybridge/internal/base/rawjson"
)

func TestWhatCouldSteerATerminalIsEscaped(t *testing.T) {
	for text, want := range map[string]string{
		`{"a":"größe 遥测"}`:             `{"a":"größe 遥测"}`,
		"\"\u009b2J\u202e\x7f\u2028\"": `"\u009b2J\u202e\u007f\u2028"`,
		"\"\U000e0041\x9b\"":           `"\udb40\udc41\ufffd"`,
	} {
		if got := string(rawjson.Visible([]byte(text))); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}
