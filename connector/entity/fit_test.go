package entity_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"iggybridge/connector/entity"
)

func TestALargeEventLosesFieldsInOrderAndOnlyAsManyAsItMust(t *testing.T) {
	kib := func(n int) json.RawMessage { return json.RawMessage(`"` + strings.Repeat("x", n<<10) + `"`) }
	grants := func(n int) []entity.Grant { return []entity.Grant{{Permission: string(kib(n))}} }
	for name, c := range map[string]struct {
		change entity.Change
		want   []string
	}{
		"just small enough": {entity.Change{After: kib(255), Record: kib(255)}, nil},
		"the record":        {entity.Change{After: kib(256), Record: kib(256), Granted: grants(1)}, []string{"record"}},
		"only what it has":  {entity.Change{Revoked: grants(300), Granted: grants(300)}, []string{"revoked"}},
		"all four": {
			entity.Change{Before: kib(400), After: kib(400), Record: kib(1), Changes: []entity.Difference{{From: kib(1), To: kib(1)}}, Revoked: grants(1), Granted: grants(1)},
			[]string{"record", "changes", "revoked", "granted"},
		},
		"two items that no broker would take": {entity.Change{Before: kib(600), After: kib(600), Record: kib(600)}, []string{"record", "before"}},
	} {
		c.change.Group, c.change.Action = "users", entity.Updated
		whole := entity.Event{ID: "id", Change: &c.change}
		envelope := whole.Envelope(nil)
		got, err := entity.Parse(envelope)
		if err != nil || !slices.Equal(got.Change.Omitted, c.want) || len(envelope.Encode()) > 1<<20 {
			t.Errorf("%s: %d bytes without %q (%v), want it without %q", name, len(envelope.Encode()), got.Change.Omitted, err, c.want)
		}
		for _, field := range c.want {
			if strings.Contains(string(envelope.Data), `"`+field+`":`) {
				t.Errorf("%s: %s is still there", name, field)
			}
		}
		if c.change.Omitted != nil {
			t.Errorf("%s: the event itself was changed, which a filter still needs whole", name)
		}
	}
}
