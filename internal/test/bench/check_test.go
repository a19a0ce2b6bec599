//go:build linux

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/tidwall/gjson"

	"iggybridge/connector/event"
	"iggybridge/connector/iggy/iggytest"
)

// changesCheck wants every id in the log's order. For speed it compares only a sample of events in full.
func changesCheck(want []event.Event) func(i int, body []byte) error {
	return func(i int, body []byte) error {
		if id := gjson.GetBytes(body, "id").Str; id != want[i].ID {
			return fmt.Errorf("its id is %q, not %q", id, want[i].ID)
		}
		if i%97 != 0 {
			return nil
		}
		got, err := event.Decode(body)
		if err != nil {
			return err
		}
		got.Epoch = want[i].Epoch
		if i == 0 { // only the bridge says why its epoch opens
			got.Reason = ""
			got.Groups = ""
			got.Lost = ""
		}
		if !reflect.DeepEqual(jsonValue(got.Encode()), jsonValue(want[i].Encode())) {
			return fmt.Errorf("it is %s, not %s", body, want[i].Encode())
		}
		return nil
	}
}

// snapshotCheck wants the two markers, and between them each item once, numbered without a gap.
func snapshotCheck(state map[string]json.RawMessage) func(i int, body []byte) error {
	missing := maps.Clone(state)
	return func(i int, body []byte) error {
		kind := event.KindItem
		switch i {
		case 0:
			kind = event.KindStarted
		case len(state) + 1:
			kind = event.KindCompleted
		}
		if kindOf(body) != kind || gjson.GetBytes(body, "seq").Int() != int64(i+1) {
			return fmt.Errorf("it is not %s number %d: %s", kind, i+1, body)
		}
		if kind == event.KindItem {
			subject := gjson.GetBytes(body, "subject").Str
			if missing[subject] == nil {
				return fmt.Errorf("item %q is repeated or unknown", subject)
			}
			delete(missing, subject)
		}
		return nil
	}
}

func jsonValue(text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // nil equals no event
	return value
}

func TestAContenderCannotLoseRepeatReorderOrAlterRecords(t *testing.T) {
	sim := simulate(t, iggytest.Options{})
	sim.ChurnResources(5)
	want := feed(sim)
	altered := want[0]
	altered.Subject = ""
	for name, got := range map[string][]event.Event{
		"faithful":  want,
		"lost":      {want[0], want[2]},
		"repeated":  {want[0], want[1], want[1]},
		"reordered": {want[0], want[2], want[1]},
		"altered":   {altered},
	} {
		check, errs := changesCheck(want), []error{}
		for i := range got {
			errs = append(errs, check(i, got[i].Encode()))
		}
		if refused := slices.ContainsFunc(errs, func(err error) bool { return err != nil }); refused == (name == "faithful") {
			t.Errorf("%s feed: got %v", name, errs)
		}
	}
}
