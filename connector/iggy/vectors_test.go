package iggy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"testing"

	"iggybridge/internal/test/vectors"
)

func unmarshal[T any](t *testing.T, text []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(text, &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestVectorRecordsAndItemsAreUnderstoodAndKeptWhole(t *testing.T) {
	vectors.Each(t, "records", func(t *testing.T, v vectors.Vector) {
		got, err := ParseRecord(v.Expected)
		want := unmarshal[Record](t, v.Expected)
		want.Raw, want.Subject = v.Expected, got.Subject
		if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
		if known := GroupNamed(want.Group) != 0; known != (GroupOf(got.Subject) != 0) {
			t.Errorf("a record of group %q has the subject %q", want.Group, got.Subject)
		}
	})
	vectors.Each(t, "items", func(t *testing.T, v vectors.Vector) {
		got, err := ParseItem(v.Expected)
		want := unmarshal[struct{ Group Groups }](t, v.Expected).Group
		if err != nil || got.Group != want || GroupOf(got.Subject) != want || !bytes.Equal(got.Raw, v.Expected) {
			t.Errorf("got %v, %v; want an item of %s", got, err, want)
		}
	})
}

func TestVectorResponsesAreRead(t *testing.T) {
	vectors.Each(t, "responses", func(t *testing.T, v vectors.Vector) {
		want := unmarshal[struct {
			Status         Status
			Phase          string
			LogID          string `json:"log_id"`
			OldestOp       uint64 `json:"oldest_op"`
			RetainedSince  uint64 `json:"retained_since"`
			HeadOp         uint64 `json:"head_op"`
			Next           Cursor
			HasMore        bool      `json:"has_more"`
			Token          PageToken `json:"current_page_token"`
			Records, Items []json.RawMessage
		}](t, v.Expected)
		q := Query{From: Earliest}
		if want.Phase == "current" {
			q.From = Current
		}
		p, err := q.ParseAnswer(v.Expected)
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprintln(p.Status, p.LogID, p.OldestOp, p.RetainedSince, p.HeadOp, p.Next, p.HasMore, p.Token, len(p.Records), len(p.Items))
		if got != fmt.Sprintln(want.Status, want.LogID, want.OldestOp, want.RetainedSince, want.HeadOp, want.Next, want.HasMore, want.Token, len(want.Records), len(want.Items)) {
			t.Errorf("got %s for %s", got, v.Expected)
		}
	})
}

func TestVectorQueriesAreWrittenExactly(t *testing.T) {
	vectors.Each(t, "queries", func(t *testing.T, v vectors.Vector) {
		values, _ := url.ParseQuery(v.HTTPQuery)
		q := Query{From: From(values.Get("from")), After: Cursor(values.Get("after")), Token: PageToken(values.Get("current_after"))}
		q.Groups, _ = ParseGroups(values.Get("groups"))
		q.Since, _ = strconv.ParseUint(values.Get("since"), 10, 64)
		q.Until, _ = strconv.ParseUint(values.Get("until"), 10, 64)
		q.Limit, _ = strconv.Atoi(values.Get("limit"))
		if got, err := q.Encode(); got != v.HTTPQuery {
			t.Errorf("got %q, %v; want %q", got, err, v.HTTPQuery)
		}
	})
	vectors.Each(t, "cursors", func(t *testing.T, v vectors.Vector) {
		if got, err := ParseCursor(v.Text); string(got) != v.Text {
			t.Error(err)
		}
	})
	vectors.Each(t, "page_tokens", func(t *testing.T, v vectors.Vector) {
		if got, err := parsePageToken(v.Text); string(got) != v.Text {
			t.Error(err)
		}
	})
}

func TestVectorLargeValuesAreLossless(t *testing.T) {
	v := vectors.Large(t)
	r, err := ParseRecord(fmt.Appendf(nil, `{"op":%s,"ordinal":%d,"checksum":%q,"timestamp":%s,"group":"sessions","kind":"session_closed","client_id":%q}`,
		v.Op, v.Ordinal, v.Checksum, v.Timestamp, v.ClientID))
	if got, want := fmt.Sprintln(r.Op, r.Ordinal, r.Timestamp, r.Subject), fmt.Sprintln(v.Op, v.Ordinal, v.Timestamp, "sessions/"+v.ClientID); got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
