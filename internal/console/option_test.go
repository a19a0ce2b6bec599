package console

import (
	"slices"
	"testing"

	"iggybridge/connector/entity"
)

func TestAnOptionIsComparedInOneWordedRow(t *testing.T) {
	const (
		never    = `{"value":"18446744073709551615","kind":"uint64","explicit":false}`
		chosen   = `{"value":"18446744073709551615","kind":"uint64","explicit":true}`
		week     = `{"value":"604800000000","kind":"uint64","explicit":true}`
		weekText = `{"value":"604800000000","kind":"string","explicit":true}`
		path     = "options.message_expiry"
	)
	item := func(option string) []byte {
		if option == "" {
			return nil
		}
		return []byte(`{"options":{"message_expiry":` + option + `}}`)
	}
	for _, c := range []struct {
		before, after string
		want          []field
	}{
		{never, week, []field{{path, "never (default)", "7 days", true}}},
		{never, chosen, []field{{path, "never (default)", "never", true}}},
		{week, week, []field{{path, "7 days", "7 days", false}}},
		{"", week, []field{{path, "", "7 days", true}}},
		{week, "", []field{{path, "7 days", "", true}}},
		{`{"value":5}`, "", []field{{path + ".value", "5", "", true}}},
		{week, weekText, []field{
			{path + ".value", `"604800000000"`, `"604800000000"`, false},
			{path + ".kind", `"uint64"`, `"string"`, true},
			{path + ".explicit", "true", "true", false},
		}},
	} {
		if got, _ := fieldsOf(&entity.Change{Before: item(c.before), After: item(c.after)}); !slices.Equal(got, c.want) {
			t.Errorf("from %s to %s: got %v, want %v", c.before, c.after, got, c.want)
		}
	}
}
