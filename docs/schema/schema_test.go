// Package schema_test holds the published schema against what the bridge really sends.
package schema_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/signature"
	"iggybridge/internal/test/feedtest"
	"iggybridge/internal/test/testkey"
	"iggybridge/internal/test/vectors"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func compile(fragment string) *jsonschema.Schema {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	return compiler.MustCompile("events.schema.json" + fragment)
}

func parse(text []byte) map[string]any {
	return must(jsonschema.UnmarshalJSON(bytes.NewReader(text))).(map[string]any)
}

// validate checks events against the schema and with the CloudEvents SDK, and returns one of each type.
func validate(t *testing.T, events [][]byte) map[string][]byte {
	t.Helper()
	schema, byType := compile(""), map[string][]byte{}
	for _, message := range events {
		if err := schema.Validate(parse(message)); err != nil {
			t.Fatalf("%s\n%v", message, err)
		}
		var theirs cloudevents.Event
		if err := json.Unmarshal(message, &theirs); err != nil || theirs.Validate() != nil {
			t.Fatalf("the CloudEvents SDK refuses %s: %v, %v", message, err, theirs.Validate())
		}
		ours := must(event.Decode(message))
		seq, _ := theirs.Extensions()["seq"].(string)
		sameSeq := ours.Seq == 0 || seq == strconv.FormatUint(ours.Seq, 10)
		sameEnvelope := theirs.ID() == ours.ID && theirs.Subject() == ours.Subject && theirs.Time().Equal(ours.Time)
		if !sameSeq || !sameEnvelope || !bytes.Equal(theirs.Data(), ours.Data) {
			t.Fatalf("the CloudEvents SDK reads %s as %v", message, theirs)
		}
		byType[strings.TrimPrefix(ours.Type, event.TypePrefix)] = message
	}
	return byType
}

// A damage replaces some text in an event of one type.
type damage struct{ eventType, from, to string }

// wantInvalid demands that the schema refuses each damaged event. The prefix completes their types to keys of byType.
func wantInvalid(t *testing.T, byType map[string][]byte, prefix string, damages []damage) {
	t.Helper()
	schema := compile("")
	for _, d := range damages {
		damaged := bytes.Replace(byType[prefix+d.eventType], []byte(d.from), []byte(d.to), 1)
		if schema.Validate(parse(damaged)) == nil {
			t.Errorf("valid with %s for %s: %s", d.to, d.from, damaged)
		}
	}
}

func TestRealOutputIsValidAndDamagedOutputIsNot(t *testing.T) {
	t.Parallel()
	b := feedtest.Eventful(t, 1)
	b.Start()
	b.Iggy.Append("200", "1", `"body":"AAEC"`)
	b.Iggy.Append("quotas", "quota_set", `"bytes":5`)
	b.Settle()
	byType := validate(t, b.Events())
	if want := 21 + 2 + 8 + 3; len(byType) != want {
		t.Fatalf("the feed has %d types, want %d: %q", len(byType), want, slices.Sorted(maps.Keys(byType)))
	}

	wantInvalid(t, byType, "", []damage{
		{"change.streams.stream_created", `"specversion":"1.0"`, `"specversion":"0.3"`},
		{"change.streams.stream_created", `"id":"`, `"id":"x`},
		{"change.streams.stream_created", `"time":"`, `"time":"x`},
		{"change.streams.stream_created", `"seq":"`, `"seq":"0`},
		{"change.streams.stream_created", `"logid":"`, `"logid":"0`},
		{"change.streams.stream_created", `"subject":"streams/`, `"subject":"users/`},
		{"change.streams.stream_created", `"kind":"stream_created"`, `"kind":"stream_updated"`},
		{"change.streams.stream_created", `"op":`, `"op":-`},
		{"change.streams.stream_created", `"op":`, `"op":99`},
		{"change.unknown", `change.unknown`, `change.200.1`},
		{"item.topics", `"group":"topics"`, `"group":"streams"`},
		{"rebuild.started", `"reason":"`, `"reason":"x`},
		{"rebuild.started", `"seq":"1"`, `"seq":"2"`},
		{"rebuild.started", `"prevseq"`, `"other"`},
		{"rebuild.completed", `"data"`, `"subject":"streams/1","data"`},
		{"heartbeat", `"data"`, `"seq":"5","data"`},
	})
	schema := compile("")

	optional := []string{"actor_user_id", "requested_op", "options_unreadable", "expiry"}
	for eventType, message := range byType {
		if eventType == "change.unknown" || eventType == "change.quotas.quota_set" {
			continue
		}
		e := parse(message)
		data := e["data"].(map[string]any)
		for _, field := range slices.Sorted(maps.Keys(data)) {
			value := data[field]
			data[field] = 0.5
			if schema.Validate(e) == nil {
				t.Errorf("%s is valid with a fraction for %s", eventType, field)
			}
			mayLack := slices.Contains(optional, field) || field == "member_id" && strings.HasSuffix(eventType, "handed_over")
			delete(data, field)
			valid := schema.Validate(e) == nil
			if valid != mayLack {
				t.Errorf("%s without %s: valid is %t", eventType, field, !mayLack)
			}
			data[field] = value
		}
		data["newer_field"] = true
		if schema.Validate(e) != nil {
			t.Errorf("%s cannot gain a field", eventType)
		}
	}
}

func TestSignedEventsAreValid(t *testing.T) {
	t.Parallel()
	key := testkey.Named("schema")
	b := feedtest.New(t, iggytest.Options{Seed: 1})
	b.Config.Keys = must(signature.NewKeyring(
		func() (string, error) { return key.Private, nil },
		func() (string, error) { return "", nil }))
	b.Start()
	b.Settle()
	b.Iggy.Churn(50)
	b.Settle()
	wantInvalid(t, validate(t, b.Events()), "", []damage{{"rebuild.started", `"signature":"`, `"signature":"=`}})
}

func TestEventsOfAllVectorsAreValid(t *testing.T) {
	t.Parallel()
	var events [][]byte
	add := func(e event.Event) {
		e.Source, e.LogID, e.Epoch, e.Seq = "/iggy", strings.Repeat("0", 32), "e", 2
		events = append(events, e.Encode())
	}
	for _, raw := range vectors.Expected(t, "records") {
		add(event.Change(must(iggy.ParseRecord(raw))))
	}
	for _, raw := range vectors.Expected(t, "items") {
		add(event.Item(must(iggy.ParseItem(raw))))
	}
	if types := len(validate(t, events)); types != 21+8 {
		t.Errorf("the vectors gave %d types", types)
	}
}

func TestTheLargestNumbersAreValid(t *testing.T) {
	t.Parallel()
	e := event.Change(must(iggy.ParseRecord([]byte(`{"op":18446744073709551615,"ordinal":4294967295,"checksum":"` +
		strings.Repeat("f", 32) + `","timestamp":18446744073709551615,"group":"200","kind":"1","body":""}`))))
	e.Source, e.LogID, e.Epoch, e.Seq = "/iggy", strings.Repeat("f", 32), "e", 1<<40
	validate(t, [][]byte{e.Encode()})
}

func TestTheValuesOfAStateSinkAreValid(t *testing.T) {
	t.Parallel()
	b := feedtest.New(t, iggytest.Options{Seed: 1})
	b.KeepState = true
	b.Iggy.Churn(200)
	b.Start()
	b.Settle()
	b.Iggy.Churn(200)
	b.Settle()
	item, status := compile("#/definitions/item"), compile("#/definitions/status")
	for _, m := range b.Messages() {
		fitting, other := item, status
		if m.Subject == connector.StatusKey {
			fitting, other = status, item
		}
		if m.Body != nil && (fitting.Validate(parse(m.Body)) != nil || other.Validate(parse(m.Body)) == nil) {
			t.Fatalf("%s = %s: %v", m.Subject, m.Body, fitting.Validate(parse(m.Body)))
		}
	}
}

func TestTheReferenceShowsAValidEvent(t *testing.T) {
	t.Parallel()
	_, rest, _ := bytes.Cut(must(os.ReadFile("../events.md")), []byte("```json\n"))
	sample, _, _ := bytes.Cut(rest, []byte("```"))
	validate(t, [][]byte{sample})
}
