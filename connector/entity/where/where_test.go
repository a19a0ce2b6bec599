package where_test

import (
	"math"
	"strings"
	"testing"

	"iggybridge/connector/entity"
	"iggybridge/connector/entity/where"
)

var (
	grant = &entity.Event{ID: "7-0-c0-0", Change: &entity.Change{
		Group: "users", Action: entity.Updated, Cause: entity.CauseRecord, Op: math.MaxUint64, Exact: true, Kind: "user_permissions_updated",
		Actor: &entity.Actor{UserID: 4, Username: "ann"}, Names: entity.Names{User: "bob"}, Summary: "granted",
		Before: []byte(`{"user_created_at":9007199254740993}`), After: []byte(`{"status":"active"}`), Record: []byte(`{"reason":"updated"}`),
		Changes: []entity.Difference{{Path: "/a", From: []byte("null"), To: []byte("1.5")}},
		Granted: []entity.Grant{{Permission: "read_stream", StreamID: new(uint32(3)), Stream: "orders"}},
		Removed: map[string]int{"topics": 2},
	}}
	bare = &entity.Event{ID: "x", Change: &entity.Change{Group: "streams", Action: entity.Created, Cause: entity.CauseInitial, Op: 5}}
)

func match(t *testing.T, expression string, e *entity.Event) (bool, error) {
	t.Helper()
	filter, err := where.Compile(expression)
	if err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	return filter.Match(e)
}

func TestEveryFieldCanBeAskedAbout(t *testing.T) {
	for e, expressions := range map[*entity.Event][]string{
		grant: {
			`id == "7-0-c0-0" && group == "users" && action == "updated" && cause == "record" && exact && kind.endsWith("_updated")`,
			`op == 18446744073709551615u && op > 5`, `actor.user_id == 4 && actor.username == "ann"`, `names.user == "bob" && summary.contains("grant")`,
			`before.user_created_at == 9007199254740993 && before.user_created_at != 9007199254740992`, `after.status == "active" && record.reason == "updated"`,
			`changes.exists(c, c.path == "/a" && c.from == null && c.to > 1)`, `granted.exists(g, g.stream_id == 3 && g.stream == "orders" && !has(g.topic))`,
			`removed.topics == 2`, `names.user.upperAscii() == "BOB"`,
		},
		bare: {
			`kind == "" && actor.username == "" && !has(actor.user_id)`, `names.stream + names.topic + names.consumer_group + names.user + names.token == ""`,
			`size(changes) + size(granted) + size(revoked) == 0`, `removed.topics == 0 && removed["sessions"] == 0`, `before == null && record == null`, `op == 5 && op == 5u`,
		},
	} {
		for _, expression := range expressions {
			yes, err := match(t, expression, e)
			if no, _ := match(t, "!("+expression+")", e); !yes || no || err != nil {
				t.Errorf("%s gives %t, and its opposite %t: %v", expression, yes, no, err)
			}
		}
	}
}

func TestAMistakeIsNamedWithItsPlace(t *testing.T) {
	for expression, want := range map[string]string{
		`action == `:                    "at 1:11",
		"exact &&\n acton == 'deleted'": "at 2:2 (line and column): undeclared reference to 'acton'",
		`exact && names.straem == "a"`:  "names has no field straem, only consumer_group, stream",
		`action == 1`:                   "at 1:8",
		`exact && int("x") > 0`:         "at 1:13",
		`action`:                        "it gives a string, not true or false",
		`summary.matches("(")`:          "at 1:17",
	} {
		if _, err := where.Compile(expression); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q gives %v, want one line with %q", expression, err, want)
		}
	}
}

func TestAnExpressionThatFailsDoesNotMatch(t *testing.T) {
	const ten = "[0,1,2,3,4,5,6,7,8,9]"
	for expression, want := range map[string]string{
		`before.name == "a"`:                                                                           "fails on event x",
		`changes.size() == 0 ? dyn(op) : before.flag`:                                                  "not true or false",
		strings.Repeat(ten+".all(n, ", 6) + "op > 0" + strings.Repeat(")", 6):                          "cost limit",
		`"a"` + strings.Repeat(`.replace("a", "aaaaaaaaaa")`, 9) + `.contains("bbbbbbbbbbbbbbbbbbbb")`: "cost limit",
	} {
		if matched, err := match(t, expression, bare); matched || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %t, %v", expression, matched, err)
		}
	}
}

func TestNoticesPass(t *testing.T) {
	if matched, err := match(t, `action == "deleted"`, &entity.Event{Gap: &entity.Gap{}}); !matched || err != nil {
		t.Errorf("got %t, %v", matched, err)
	}
}

func BenchmarkMatch(b *testing.B) {
	for name, expression := range map[string]string{
		"simple": `action == "deleted" || group in ["streams", "topics"]`,
		"call":   `names.user.startsWith("b") && op > 5`,
		"loop":   `granted.exists(g, g.permission == "manage_users")`,
	} {
		filter, _ := where.Compile(expression)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := filter.Match(grant); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
