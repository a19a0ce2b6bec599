package iggy

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const (
	goodRecord = `{"op":7,"ordinal":0,"checksum":"0123456789abcdef0123456789abcdef","timestamp":1,"group":"streams","kind":"stream_created","stream_id":3}`
	goodPage   = `{"status":"ok","phase":"changes","log_id":"00112233445566778899aabbccddeeff","oldest_op":1,"retained_since":0,"head_op":9,` +
		`"next":"mc1_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA","has_more":false,"records":[` + goodRecord + `],"items":[],"current_page_token":null}`
)

func damaged(old, replacement string) string { return strings.Replace(goodPage, old, replacement, 1) }

var notPages = map[string]string{
	"nothing":           "",
	"an empty object":   "{}",
	"null":              "null",
	"HTML":              "<html>It works</html>",
	"cut short":         goodPage[:len(goodPage)-1],
	"two pages":         goodPage + goodPage,
	"too deep":          damaged(`"stream_id":3`, `"x":`+strings.Repeat("[", 20_000)+strings.Repeat("]", 20_000)),
	"a new status":      damaged(`"ok"`, `"fine"`),
	"the other phase":   damaged(`"changes"`, `"current"`),
	"no log id":         damaged(`"00112233445566778899aabbccddeeff"`, `null`),
	"no cursor":         damaged(`"next"`, `"other"`),
	"no has_more":       damaged(`"has_more"`, `"other"`),
	"no records":        damaged(`"records"`, `"other"`),
	"records twice":     damaged(`"items"`, `"records"`),
	"a negative op":     damaged(`"op":7`, `"op":-7`),
	"an op of 65 bits":  damaged(`"op":7`, `"op":18446744073709551616`),
	"an op past head":   damaged(`"op":7`, `"op":10`),
	"a repeated record": damaged(goodRecord, goodRecord+","+goodRecord),
	"an empty record":   damaged(goodRecord, "{}"),
	"a bad checksum":    damaged("0123456789abcdef0123", "a.b"),
}

func TestOnlyAWellFormedPageIsAPage(t *testing.T) {
	for _, text := range []string{goodPage, damaged(`"status"`, `"later":{"a":[1]},"status"`)} {
		if page, err := (Query{}).ParseAnswer([]byte(text)); err != nil || string(page.Records[0].Raw) != goodRecord {
			t.Errorf("%s gave %v, %v", text, page, err)
		}
	}
	for name, text := range notPages {
		if page, err := (Query{}).ParseAnswer([]byte(text)); err == nil {
			t.Errorf("%s was taken for %+v", name, page)
		}
	}
}

func TestDamageNamesTheOpAndKeepsWhatPrecedesIt(t *testing.T) {
	next := strings.Replace(goodRecord, `"op":7`, `"op":8`, 1)
	statusLast := strings.NewReplacer(`"status":"ok",`, "", `null}`, `null,"status":"ok"}`)
	for _, c := range []struct{ old, replacement, want string }{
		{`"stream_id":3`, `"name":"\ud800"`, "record of op 8 "},
		{`"stream_id":3`, "\"name\":\"a\nb\"", "record of op 8 "},
		{`"stream_id":3`, `"name":"a"b","ids":[1]`, "record of op 8 "},
		{`"ordinal":0,`, "", "record of op 8 "},
		{`"op":8`, `"op":x`, "record after op 7 "},
		{next, "null", "record after op 7 "},
	} {
		text := damaged(goodRecord, goodRecord+" , "+strings.Replace(next, c.old, c.replacement, 1)+","+next)
		for _, text := range []string{text, statusLast.Replace(text)} {
			page, err := Query{}.ParseAnswer([]byte(text))
			if err != nil || len(page.Records) != 1 || page.Next != "" || !page.HasMore || !strings.Contains(fmt.Sprint(page.Damage), c.want) {
				t.Errorf("%s gave %v, %v", text, page, err)
			}
			if page, err := (Query{}).ParseAnswer([]byte(text[:len(text)-1])); err == nil {
				t.Errorf("cut short, %s gave %v", text, page)
			}
		}
	}
	if _, err := (Query{}).ParseAnswer([]byte(damaged(`"stream_id":3`, "\"name\":\"\xff\""))); !strings.Contains(fmt.Sprint(err), "record of op 7 ") {
		t.Errorf("a damaged first record gave %v", err)
	}
}

func TestSubjectsHoldOnlyIDs(t *testing.T) {
	const ids = `"stream_id":3,"topic_id":0,"group_id":2,"member_id":1,"user_id":7,"client_id":"0a","name":"a.b *>\n"`
	for _, c := range []struct{ group, kind, fields, want string }{
		{"streams", "stream_deleted", ids, "streams/3"},
		{"topics", "topic_updated", ids, "streams/3/topics/0"},
		{"partitions", "partitions_changed", ids, "streams/3/topics/0/partitions"},
		{"consumer_group_members", "consumer_group_partition_handed_over", ids, "streams/3/topics/0/consumer_groups/2"},
		{"consumer_group_members", "consumer_group_member_left", ids, "streams/3/topics/0/consumer_groups/2/members/1"},
		{"personal_access_tokens", "personal_access_token_created", ids, "users/7/tokens/YS5iICo-Cg"},
		{"sessions", "session_closed", ids, "sessions/0a"},
		{"streams", "stream_archived", ids, ""},
		{"users", "stream_created", ids, ""},
		{"streams", "stream_created", `"stream_id":"a.b"`, ""},
		{"sessions", "session_closed", `"client_id":"a.b"`, ""},
	} {
		text := strings.NewReplacer(`"streams"`, `"`+c.group+`"`, "stream_created", c.kind, `"stream_id":3`, c.fields).Replace(goodRecord)
		if r, err := ParseRecord([]byte(text)); err != nil || r.Subject != c.want {
			t.Errorf("%s has the subject %q (%v), want %q", text, r.Subject, err, c.want)
		}
	}
}

func FuzzParsePage(f *testing.F) {
	f.Add([]byte(goodPage), false)
	f.Add([]byte(strings.NewReplacer("changes", "current", "records", "items", "items", "records").Replace(goodPage)), true)
	for _, text := range notPages {
		f.Add([]byte(text), false)
	}
	f.Fuzz(func(t *testing.T, text []byte, listing bool) {
		q := Query{From: Earliest}
		if listing {
			q.From = Current
		}
		page, err := q.ParseAnswer(text)
		if err == nil && page.Damage == nil && !json.Valid(text) {
			t.Fatal("invalid JSON was taken for a page")
		}
		for _, r := range page.Records {
			if !json.Valid(r.Raw) || r.Subject != "" && GroupOf(r.Subject) == 0 {
				t.Errorf("a record came out as %q, about %q", r.Raw, r.Subject)
			}
		}
		for _, item := range page.Items {
			if !json.Valid(item.Raw) || GroupOf(item.Subject) != item.Group {
				t.Errorf("an item came out as %q, about %q", item.Raw, item.Subject)
			}
		}
	})
}
