package where_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"iggybridge/connector/entity"
	"iggybridge/connector/entity/where"
)

func TestAFilterThatCanNeverMatchIsRefusedWithTheCure(t *testing.T) {
	const constant = "false whatever the event: replace the constant"
	for expression, want := range map[string]string{
		`1 == 2`:                       constant,
		`!true || "a" in ["b"]`:        constant,
		`[1].exists(n, n == 2)`:        constant,
		`action == "created" && false`: constant,
		`exact ? false : 1 > 2`:        constant,
		`granted.exists(g, false)`:     constant,

		`action == "created" && action == "deleted"`:                  "no value of action meets all the conditions at once: join alternatives with ||",
		`"a" == names.stream && exact && names.stream == "b"`:         "no value of names.stream",
		`group in ["topics", "streams"] && group == "users"`:          "no value of group",
		`!(cause != "record" || cause != "cascade")`:                  "no value of cause",
		`!(action in ["created", "updated", "deleted"])`:              "no value of action",
		`kind.endsWith("_created") && kind.endsWith("_deleted")`:      "no value of kind",
		`after.partitions_count < 2 && 100 <= after.partitions_count`: "no value of after.partitions_count",
		`exact && !exact`: "no value of exact",
		`op == 1 && op == 2 || names.user == "a" && names.user != "a"`:         "no value of names.user",
		`revoked.exists(g, g.stream in ["a"] && g.stream == "b") && op > 5000`: "no value of g.stream",

		`names.stream == "orders" && size(granted) > 0`:                            "find a grant on a stream with granted.exists",
		`names.topic == "paid" && revoked.exists(g, g.permission == "read_topic")`: "no one group has all of that",
		`group == "users" && names.stream.startsWith("sales")`:                     "no one group has all of that",
		`group in ["streams", "topics"] && granted.size() != 0`:                    "no one group has all of that",
		`names.user == "bob" && names.topic == "paid"`:                             "no one group has all of that",
		`group == "topics" && kind == "user_created"`:                              "no one group has all of that",
		`cause == "snapshot" && actor.username == "bob"`:                           "no kind and no actor",
		`action == "created" && changes.exists(c, c.path == "/name")`:              "only an update has changes",
		`action == "deleted" && size(granted) > 0`:                                 "a delete grants nothing",
	} {
		_, err := where.Compile(expression)
		if err == nil || !strings.Contains(err.Error(), "it can never match") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %s", expression, err, want)
		}
	}
}

func TestAFilterThatOnlyLooksContradictoryMatches(t *testing.T) {
	for _, expression := range []string{
		`true`,
		`false || action == "updated"`,
		`action == "created" && action == "deleted" || exact`,
		`action != "created" && action != "deleted"`,
		`actor.user_id == 4 && actor.user_id == 4u && actor.user_id == 4.0`,
		`changes[0].to > 1 && changes[0].to < 2`,
		`names.user != "a" && names.user.startsWith("b") && names.user.endsWith("ob")`,
		`["a", "b"].exists(x, x == "a") && ["a", "b"].exists(x, x == "b")`,
		`["x"].exists(action, action == "x" && .action == "updated") && action == "updated"`,
		`names.stream == "orders" || size(granted) > 0`,
		`names.stream != "orders" && size(granted) > 0 && !(names.topic in ["a", "b"])`,
		`[{"stream": "a", "user": "b"}].exists(names, names.stream == "a" && names.user == "b")`,
		`revoked.all(g, false) && !revoked.exists(g, false)`,
		`has(actor.user_id) && actor.?user_id.hasValue() && after.?status.orValue("") == "active"`,
	} {
		if matched, err := match(t, expression, grant); !matched {
			t.Errorf("%s does not match: %v", expression, err)
		}
	}
}

func TestABareFalseIsAcceptedAndMatchesNothing(t *testing.T) {
	if matched, err := match(t, `false`, grant); matched || err != nil {
		t.Errorf("it gives %t and %v", matched, err)
	}
}

// A body is never refused for being false, so it shows what a refused filter would have given.
func TestNoEventMatchesAFilterThatWasRefused(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	parts := []string{
		`false`, `exact`, `action == "created"`, `action != "deleted"`, `action in ["updated", "deleted"]`, `op == 2`, `op < 2`, `3 <= op`, `op > 1.5`,
		`names.stream == "ab"`, `names.stream > "a"`, `names.stream.startsWith("a")`, `[1, 2].exists(n, n == op && n > 1)`,
	}
	var compose func(depth int) string
	compose = func(depth int) string {
		if depth == 0 {
			return []string{"(", "!("}[random.IntN(2)] + parts[random.IntN(len(parts))] + ")"
		}
		form := []string{"(%s && %s)", "(%s && %s)", "(%s || %s)", "!(%s || %s)", "(exact ? %s : %s)"}[random.IntN(5)]
		return fmt.Sprintf(form, compose(depth-1), compose(depth-1))
	}
	var events [][]byte
	for i := range 2 * 3 * 4 * 5 {
		events = append(events, encoded(&entity.Event{Change: &entity.Change{
			Exact:  i%2 == 0,
			Action: []entity.Action{entity.Created, entity.Updated, entity.Deleted}[i%3],
			Op:     uint64(i / 6 % 4),
			Names:  entity.Names{Stream: []string{"", "a", "ab", "ac", "b"}[i/24]},
		}}))
	}
	refused := 0
	for range 200 {
		expression := compose(3)
		if _, err := where.Compile(expression); err == nil {
			continue
		}
		refused++
		body, err := where.CompileBody(expression)
		if err != nil {
			t.Fatalf("%s: %v", expression, err)
		}
		for _, e := range events {
			if result, err := body.Render(e); string(result) != "false" {
				t.Fatalf("%s was refused, but gives %s (%v) on %s", expression, result, err, e)
			}
		}
	}
	if refused < 20 {
		t.Errorf("only %d filters were refused", refused)
	}
}
