package rawjson_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"testing"
	"unicode/utf8"

	"iggybridge/internal/base/rawjson"
)

func FuzzMembersAgreeWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{
		`{}`, ` { "a" : 1 , "b\"\u00e9" : [ {"}":"]\\"} , 2 ] , "c":{"d":null} } `, `{"n":18446744073709551615}`, `[1]`, `"{"`, `{"a"`, `{"a":`, `{"\`, `{,}`,
		`{"x":{"y":1,"a":2},"a":3}`, `{"x":[{"a":1}]}`, `{"x":"\",\"a\":1","a": 2}`, `{"x\"a":1}`, `{"\u0061":1}`, `{"ba":1,"a":{"b":2}}`, `[{"a":1}]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got, want := map[string]json.RawMessage{}, map[string]json.RawMessage{}
		members := 0
		for name, value := range rawjson.Members(text) {
			got[string(name)], members = value, members+1
		}
		rawjson.Get(text, "a") // must not panic
		if !json.Valid(text) || !utf8.Valid(text) {
			return
		}
		_ = json.Unmarshal(text, &want) // what is no object has no members
		if !maps.EqualFunc(got, want, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }) {
			t.Errorf("got %s, want %s", got, want)
		}
		if (rawjson.Get(text, "a") == nil) != (want["a"] == nil) || members == len(want) && !bytes.Equal(rawjson.Get(text, "a"), want["a"]) {
			t.Errorf("a is %s, want %s", rawjson.Get(text, "a"), want["a"])
		}
	})
}

func TestEqualIgnoresSpellingButNoDigit(t *testing.T) {
	if !rawjson.Equal([]byte(`{"a":"\u0041","b":1}`), []byte(`{"b": 1, "a": "A"}`)) {
		t.Error("two spellings of one value differ")
	}
	if rawjson.Equal([]byte(`18446744073709551615`), []byte(`18446744073709551614`)) || rawjson.Equal(nil, []byte(`null`)) {
		t.Error("two values are taken for one")
	}
}

func FuzzWhatIsTakenForPlainIsValid(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,{"b":null},[]],"long enough for two words":true,"c":{},"d":false,"e":0}`, `{"a":01}`, `{"a":1,}`, `{"a":[1,]}`, `{"a":[1}}`, `{"a":{"b":1]}`,
		`{"a":truex}`, `{"a":1}}`, `{"a"}`, `[,]`, `{"12345678\"":1}`, "{\"1234567\x7f\":1}", "\"12345\xff678\"", "\"123456789\x1f\"", `{"a":1.5}`, `{"a":[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if plain := text[:rawjson.PlainSize(text)]; len(plain) > 0 && (!json.Valid(plain) || !utf8.Valid(plain)) {
			t.Errorf("%q is taken for a plain value", plain)
		}
		got, want := map[string]json.RawMessage{}, map[string]json.RawMessage{}
		if rawjson.PlainMembers(text, func(name, value []byte) { got[string(name)] = value }) {
			if err := json.Unmarshal(text, &want); err != nil || !maps.EqualFunc(got, want, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }) {
				t.Errorf("got %s, want %s (%v)", got, want, err)
			}
		}
		var back string
		if err := json.Unmarshal(rawjson.AppendText([]byte(" "), text), &back); err != nil || utf8.Valid(text) && back != string(text) {
			t.Errorf("as a string, %q comes back as %q (%v)", text, back, err)
		}
	})
}

func TestWhatTheBridgeUsuallyReadsIsPlain(t *testing.T) {
	usual := []byte(`{"op":4124,"name":"orders ~ 1","options":{},"partition_ids":[0,1],"permissions":{"global":{"read_streams":false},"streams":null}}`)
	if size := rawjson.PlainSize(usual); size != len(usual) {
		t.Errorf("its plain size is %d of %d", size, len(usual))
	}
}
