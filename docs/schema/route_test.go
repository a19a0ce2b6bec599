package schema_test

import (
	"bytes"
	"maps"
	"os"
	"slices"
	"testing"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/internal/test/feedtest"
)

func TestEntityEventsAreValidAndDamagedOnesAreNot(t *testing.T) {
	t.Parallel()
	feed := feedtest.Eventful(t, 2).Events()
	var events [][]byte
	for _, scope := range []entity.Scope{{Streams: []string{"*e*"}}, {}} {
		fold, place := entity.NewFold(scope), progress.Feed{}
		for _, body := range feed {
			_ = fold.Apply(must(event.Decode(body)), func(e *entity.Event) error {
				envelope := e.Envelope(nil)
				envelope.Source = "/iggy"
				place.Number(&envelope)
				events = append(events, envelope.Encode())
				return nil
			})
		}
	}
	byType := validate(t, events)
	if len(byType) < 8*2+5+2 { // a session or a token is seldom updated
		t.Fatalf("there are only the types %q", slices.Sorted(maps.Keys(byType)))
	}

	wantInvalid(t, byType, event.EntityPrefix, []damage{
		{"topics.created", `"id":"`, `"id":"a.`},
		{"topics.created", `"subject":"streams/`, `"subject":"users/`},
		{"topics.created", `"action":"created"`, `"action":"updated"`},
		{"topics.created", `"before":null`, `"other":null`},
		{"topics.created", `"topic_id"`, `"other"`},
		{"topics.created", `"summary":"`, `"summary":"\n`},
		{"topics.deleted", `"group":"topics"`, `"group":"streams"`},
		{"topics.deleted", `"exact":`, `"other":`},
		{"gap", `"resync"`, `"other"`},
		{"synced", `"data"`, `"subject":"streams/1","data"`},
	})
}

func TestTheManualOfRoutesShowsAValidEvent(t *testing.T) {
	t.Parallel()
	_, rest, _ := bytes.Cut(must(os.ReadFile("../routes.md")), []byte("```json\n"))
	sample, _, _ := bytes.Cut(rest, []byte("```"))
	validate(t, [][]byte{sample})
}
