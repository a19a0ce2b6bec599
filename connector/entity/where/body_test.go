package where_test

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/entity/where"
)

var (
	noon     = time.Date(2025, 10, 13, 12, 0, 0, 4126000, time.UTC)
	gap      = &entity.Event{ID: "g", Time: noon, Gap: &entity.Gap{Reason: entity.FeedGap, Lost: []string{"users"}, Summary: "lost"}}
	deletion = &entity.Event{ID: "d", Subject: "streams/3", Time: noon, Change: &entity.Change{
		Group: "streams", Action: entity.Deleted, Cause: entity.CauseRecord, Op: 7, Summary: "gone",
	}}
)

const deletionData = `{"action":"deleted","after":null,"before":null,"cause":"record","exact":false,"group":"streams","names":{},"op":7,"summary":"gone"}`

func encoded(e *entity.Event) []byte {
	envelope := e.Envelope(nil)
	envelope.Source = "/iggy"
	return envelope.Encode()
}

func render(t *testing.T, expression string, e *entity.Event) string {
	t.Helper()
	body, err := where.CompileBody(expression)
	if err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	out, err := body.Render(encoded(e))
	if err != nil {
		t.Fatalf("%s on %s: %v", expression, e.ID, err)
	}
	return string(out)
}

func TestABodyCanBeWrittenForEachService(t *testing.T) {
	for service, c := range map[string]struct{ expression, want string }{
		"PagerDuty": {
			`{"routing_key": "KEY", "event_action": "trigger", "dedup_key": id, "payload": {"summary": size(summary) > 1024 ? summary.substring(0, 1024) : summary,
			  "source": event.source, "severity": "critical", ?"timestamp": event.?time, ?"component": event.?subject}}`,
			`{"dedup_key":"d","event_action":"trigger","payload":{"component":"streams/3","severity":"critical","source":"/iggy","summary":"gone",` +
				`"timestamp":"2025-10-13T12:00:00.004126Z"},"routing_key":"KEY"}`,
		},
		"Splunk": {
			`{"time": double(int(unixNano(event.?time)) / 1000) / 1e6, "source": event.source, "sourcetype": "_json", "event": event.data}`,
			`{"event":` + deletionData + `,"source":"/iggy","sourcetype":"_json","time":1760356800.004126}`,
		},
		"Loki": {
			`{"streams": [{"stream": {"job": "iggy", "type": event.type}, "values": [[unixNano(event.?time), toJSON(event.data)]]}]}`,
			`{"streams":[{"stream":{"job":"iggy","type":"iggy.entity.streams.deleted"},"values":[["1760356800004126000",` + strconv.Quote(deletionData) + `]]}]}`,
		},
		"Elasticsearch": {
			`{?"@timestamp": event.?time, "message": summary, "event": {"id": id, "action": event.type}, "user": {"name": actor.username}}`,
			`{"@timestamp":"2025-10-13T12:00:00.004126Z","event":{"action":"iggy.entity.streams.deleted","id":"d"},"message":"gone","user":{"name":""}}`,
		},
		"OTLP": {
			`{"resourceLogs": [{"resource": {"attributes": [{"key": "service.name", "value": {"stringValue": "iggy"}}]}, "scopeLogs": [{"logRecords": [{
			  "timeUnixNano": unixNano(event.?time), "severityNumber": action == "" ? 13 : 9, "body": {"stringValue": summary},
			  "attributes": [{"key": "iggy.data", "value": {"stringValue": toJSON(event.data)}}]}]}]}]}`,
			`{"resourceLogs":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"iggy"}}]},"scopeLogs":[{"logRecords":[{` +
				`"attributes":[{"key":"iggy.data","value":{"stringValue":` + strconv.Quote(deletionData) + `}}],"body":{"stringValue":"gone"},` +
				`"severityNumber":9,"timeUnixNano":"1760356800004126000"}]}]}]}`,
		},
	} {
		if got := render(t, c.expression, deletion); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", service, got, c.want)
		}
		for _, e := range []*entity.Event{gap, grant, manyGrants()} { // the last two have no time
			render(t, c.expression, e)
		}
	}
}

func TestABodyKeepsValuesExact(t *testing.T) {
	const expression = `[op, event.data.?op, before.?user_created_at, 0.5, b"a", duration("1m"), timestamp(0), optional.none(),
		unixNano("9999-01-01T00:00:00.5Z"), actor.username, removed.topics, granted]`
	const want = `[18446744073709551615,18446744073709551615,9007199254740993,0.5,"YQ==","60s","1970-01-01T00:00:00Z",null,` +
		`"253370764800500000000","ann",2,[{"permission":"read_stream","stream":"orders","stream_id":3}]]`
	if got := render(t, expression, grant); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAnEventWithNoTimeGetsThePresent(t *testing.T) {
	start := time.Now().UnixNano()
	if got, _ := strconv.ParseInt(render(t, `int(unixNano(event.?time))`, bare), 10, 64); got < start {
		t.Errorf("got %d, before %d", got, start)
	}
}

func TestNoNameBreaksOutOfItsString(t *testing.T) {
	const name = "\"},\"admin\":true,\\\n\x00\u2028<é"
	e := &entity.Event{Change: &entity.Change{Names: entity.Names{Stream: name}}}
	var got map[string]string
	err := json.Unmarshal([]byte(render(t, `{names.stream: names.stream}`, e)), &got)
	if err != nil || len(got) != 1 || got[name] != name {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAGapHasEmptyValues(t *testing.T) {
	got := render(t, `[id, summary, group, action == "", op, exact, after, granted, names.user, removed.users, event.data.?reason]`, gap)
	if want := `["g","lost","",true,0,false,null,[],"",0,"feed_gap"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestABodysErrorsRepeatNothingOfIt(t *testing.T) {
	hasPlace := regexp.MustCompile(`^at \d+:\d+ `)
	for expression, want := range map[string]string{
		`{"key": "s3cret`:                       "syntax",
		`{"key": s3cret}`:                       "at 1:9 (line and column): there is no such variable",
		`s3cret(1)`:                             "no such function",
		`s3cret{a: 1}`:                          "types",
		`names.s3cret`:                          "no such field",
		`event.s3cret`:                          "no such field",
		`event.data.actor.s3cret`:               "no such field",
		`action == "s3cret"`:                    "none of the values",
		`event.type == "s3cret"`:                "none of the values",
		`op == "s3cret"`:                        "types",
		`id.matches("(s3cret")`:                 "argument",
		`timestamp("s3cret")`:                   "argument",
		`"%s3cret %z".format([1, 2])`:           "at 1:",
		`{"s3cret": event.subject}`:             "on a gap",
		`{"s3cret": after.name}`:                "on a gap",
		`{1: "s3cret"}`:                         "no JSON form",
		`["s3cret", 1.0 / 0.0]`:                 "no JSON form",
		`op == 0 ? 1 : {"a": 1}["s3cret" + id]`: "a field is missing",
		`op == 0 ? "" : unixNano("s3cret")`:     "at 1:24 (line and column): a value has the wrong",
	} {
		body, err := where.CompileBody(expression)
		if err == nil {
			_, err = body.Render(encoded(deletion))
		}
		if err == nil || strings.Contains(err.Error(), "3cret") || !strings.Contains(err.Error(), want) || !hasPlace.MatchString(err.Error()) {
			t.Errorf("%s gives %v, want %q", expression, err, want)
		}
	}
}

func TestNoBodyLeavesTheEventAsItIs(t *testing.T) {
	if got := render(t, " ", deletion); got != string(encoded(deletion)) {
		t.Errorf("got %s", got)
	}
}

func TestABodyIsSafeForConcurrentUse(t *testing.T) {
	body, err := where.CompileBody(`granted.filter(g, g.stream.matches("^" + g.stream)).map(g, g.stream_id)`)
	if err != nil {
		t.Fatal(err)
	}
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			if got, err := body.Render(encoded(grant)); string(got) != "[3]" {
				t.Errorf("got %s, %v", got, err)
			}
		})
	}
	all.Wait()
}
