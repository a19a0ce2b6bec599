package where_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"iggybridge/connector/entity/where"
	"iggybridge/connector/iggy"
)

// unsound has filters that cannot work, each with a part of its error.
var unsound = [][2]string{
	{`action == "delete"`, `at 1:11 (line and column): action is never "delete": the nearest value is "deleted"`},
	{`"topic" == group`, `"topics"`},
	{`cause != "cascaded"`, `"cascade"`},
	{`action == ""`, `action is never ""`},
	{`kind == "topic_delete"`, `"topic_deleted"`},
	{`action == "Deleted"`, `"deleted"`},
	{`action in ["created", "delete"]`, `at 1:23`},
	{`action in ["delete", names.user]`, `"deleted"`},
	{`action in ["created"] + ["delete"]`, `"deleted"`},
	{`action in {"delete": 1}`, `"deleted"`},
	{`{"delete": true}[action]`, `"deleted"`},
	{`"delete" in [action, cause]`, `"deleted"`},
	{`[group, action] == ["topics", "delete"]`, `"deleted"`},
	{`["created", "delete"].exists(a, a == action)`, `"deleted"`},
	{`[{"g": "topic"}].exists(r, r.g == group)`, `"topics"`},
	{`kind.startsWith("topics_")`, `kind never starts with "topics_"`},
	{`kind.endsWith("_delete")`, `never ends with`},
	{`group.contains("token_")`, `never contains`},
	{`"create delete".contains(action)`, `never a part of`},
	{`kind.matches("^users_")`, `never matches`},
	{`matches(action, "^remove")`, `never matches`},
	{`action.lowerAscii() == "Deleted"`, `"deleted"`},
	{`action.upperAscii() == "deleted"`, `"DELETED"`},
	{`string(action).trim() == "DELETE".lowerAscii()`, `"deleted"`},
	{`group + "." + action == "topic.deleted"`, `"topics.deleted"`},
	{`action == (exact ? "deleted" : "create")`, `"created"`},
	{`(exact ? action : cause) == "delete"`, `"deleted"`},
	{`exact ? action == "delete" : false`, `"deleted"`},
	{`changes.exists(c, c.path == "status")`, `path is never "status": the nearest value is "/status"`},
	{`changes.exists(c, c.path.startsWith("permissions.global"))`, `"/permissions/global"`},
	{`action == cause`, `no value in common`},
	{`record.kind == "user_create"`, `"user_created"`},
	{`granted.exists(g, g.permission == "manage_user")`, `"manage_users"`},
	{`granted.exists(g, g.permission in ["send_message"])`, `"send_messages"`},
	{`"admin" in granted.map(g, g.permission)`, `a permission is never "admin"`},
	{`(granted + revoked).filter(g, has(g.stream)).all(h, h["permission"] != "read")`, `a permission is never`},
	{`granted[?0].?permission.orValue("") == "manage_user"`, `"manage_users"`},
	{`granted.first().optMap(g, g.permission) == optional.of("manage_user")`, `"manage_users"`},
	{`granted.exists(action, .action == "delete")`, `"deleted"`},

	{`granted.exists(g, g.permision == "manage_users")`, `the nearest is permission`},
	{`revoked[0].streem == "a"`, `a grant has no field streem`},
	{`granted.exists(g, has(g.topik))`, `the nearest is topic`},
	{`granted.exists(g, g["steam"] == "a")`, `the nearest is stream`},
	{`granted.exists(g, g.?steam.hasValue())`, `the nearest is stream`},
	{`granted.exists(g, g[?"steam"].hasValue())`, `the nearest is stream`},
	{`granted.last().steam.hasValue()`, `the nearest is stream`},
	{`granted.exists(g, "steam" in g)`, `"stream"`},
	{`granted.exists(g, changes.exists(g, g.permission == "read_users"))`, `a change has no field permission`},
	{`changes.exists_one(c, c.old == 1)`, `a change has no field old`},
	{`actor.name == "ann"`, `the nearest is username`},
	{`actor.username.first == "ann"`, `a string has no field first`},
	{`names["group"] == "a"`, `the nearest is consumer_group`},
	{`removed.topic > 0`, `the nearest is topics`},
	{`removed.exists(k, k == "topic")`, `"topics"`},

	{`op == "5"`, `a number with a string, which are never equal`},
	{`"4" != actor.user_id`, `never equal`},
	{`actor.user_id in [4, "5"]`, `this is a string, and is compared with a number`},
	{`actor == dyn("ann")`, `never equal`},
	{`granted.exists(g, g.stream_id == "3")`, `never equal`},
	{`granted.exists(g, g.stream == null)`, `has()`},
	{`after.options.message_expiry.value == 5`, `uint()`},
	{`after.options["max_topic_size"].value > 5`, `always fails`},
	{`after.options.durability == "replicated"`, `a map with a string`},
	{`after.partitions_count == "3"`, `never equal`},
	{`op.startsWith("5")`, `where a string is needed`},

	{`op`, `it gives a number, not true or false`},
	{`actor.username`, `not true or false`},
	{`after`, `not true or false`},
	{`exact ? op : actor.username`, `not true or false`},
	{`exact && after.name`, `where a bool is needed`},
	{`granted.exists(g, g.stream)`, `where a bool is needed`},
}

// sound has filters that must compile. Each is true of the event grant.
var sound = []string{
	`kind != "" && !(kind in ["", "user_created"])`,
	`action.upperAscii() == "UPDATED" && action == "Updated".lowerAscii()`,
	`kind.startsWith("user_") && kind.contains("perm") && kind.matches("^(user|topic)_") && "created updated".contains(action)`,
	`kind.matches("^" + group.substring(0, 4)) && kind.endsWith(action) && kind.split("_")[0] == "user"`,
	`group + "." + action in ["users.updated", "topics.deleted"]`,
	`["x"].exists(action, action == "x") && [{"a": 1}].all(names, names.a == 1) && ["5"].all(op, op == "5")`,
	`granted.exists(group, group.permission == "read_stream") && group == "users"`,
	`["updated", "users"].all(x, action == x || group == x)`,
	`["bob", "created"].exists(x, action == x || names.user == x)`,
	`(exact ? "none" : action) == "none" && (exact ? "a" : "b") == "a"`,
	`(exact ? action : "none") == action`,
	`granted.exists(g, g.?topic_id.orValue("") == "" && g.?stream_id.orValue("") == 3 && g.?topic.orValue(null) == null)`,
	`granted[?5].?permission.orValue("none") == "none" && granted.first().optMap(g, g.permission).value() == "read_stream"`,
	`granted.map(g, g.permission) == ["read_stream"] && granted.filter(g, has(g.topic)) == [] && revoked == []`,
	`granted.map(g, {g.stream: g}).exists(m, m.orders.stream_id == 3) && granted.all(g, g.all(k, g[k] != ""))`,
	`granted.exists(g, g.stream_id in [3, 4.0, 5u] && "stream" in g && string(g.stream_id) == "3")`,
	`changes.exists(c, c.to == 1.5 || c.to == "a" || c.from.x.y == true)`,
	`{"updated": true, "deleted": false}[action] && removed[group] == 0 && removed.exists(k, removed[k] == 2)`,
	`after != null && !has(after.field_of_a_newer_server) && (after.?options.?message_expiry.?value.orValue("0") == "0")`,
	`after.options == null || uint(after.options.message_expiry.value) > 5u || true`,
	`type(op) == uint && string(op).startsWith("18") && op != 5.0 && size(names.user) == 3`,
	`timestamp("2026-01-01T00:00:00Z") + duration("1h") > timestamp(0) && timestamp(0).getHours("UTC") == 0`,
	`"%s/%d".format([group, actor.user_id]) == "users/4" && [group, action].join("-").replace("-", "+") == "users+updated"`,
	`[?granted[?0].topic, "a"] == ["a"] && [].all(x, x.y == 1) && -actor.user_id * 2 < 0`,
	`after.flag || exact`,
	`[["users", 5], ["topics", 100]].exists(rule, group == rule[0] && op > rule[1])`,
}

func TestAFilterThatCannotWorkIsRefused(t *testing.T) {
	for _, c := range unsound {
		if _, err := where.Compile(c[0]); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%s gives %v, want %s", c[0], err, c[1])
		}
	}
}

func TestASoundFilterIsNotRefused(t *testing.T) {
	for _, expression := range sound {
		filter, err := where.Compile(expression)
		if err != nil {
			t.Errorf("%s: %v", expression, err)
		} else if matched, err := filter.Match(grant); !matched {
			t.Errorf("%s does not match: %v", expression, err)
		}
	}
}

func TestEveryFilterOfTheManualRuns(t *testing.T) {
	pages, _ := filepath.Glob("../../../docs/*.md")
	inCommand := regexp.MustCompile(`(?m)(?:WHERE=|--where )'([^'…]+)'|^ +WHERE: \|-\n +(.+)$`)
	inTable := regexp.MustCompile("(?m)^\\| .* \\| `(.*)` \\|$")
	var found [][]string
	for _, page := range append(pages, "../../../README.md", "../../../deploy/chart/example-values.yaml") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		found = append(found, inCommand.FindAllStringSubmatch(string(text), -1)...)
		_, section, _ := strings.Cut(string(text), "\n### WHERE\n")
		section, _, _ = strings.Cut(section, "\n#")
		found = append(found, inTable.FindAllStringSubmatch(section, -1)...)
	}
	if len(found) < 10 {
		t.Errorf("found only %d filters", len(found))
	}
	for _, groups := range found {
		expression := strings.Join(groups[1:], "")
		_, onGrant := match(t, expression, grant)
		_, onBare := match(t, expression, bare)
		if onGrant != nil || onBare != nil {
			t.Errorf("%s: %v, %v", expression, onGrant, onBare)
		}
	}
}

func TestAFilterNeedsTheGroupsThatItLooksFor(t *testing.T) {
	for expression, lacking := range map[string]string{
		`actor.username == "ann"`:                          "users",
		`actor[?"username"].orValue("") != "ci"`:           "users",
		`group == "sessions"`:                              "sessions",
		`group in ["topics", "sessions"]`:                  "sessions",
		`!(kind != "partitions_changed")`:                  "partitions",
		`["user_created"].exists(k, k == kind)`:            "users",
		`group == "topics" && actor.user_id == 4`:          "",
		`kind == "" || kind == "stream_deleted"`:           "",
		`group != "sessions" && !(group in ["users"])`:     "",
		`"users" in [group, names.stream]`:                 "",
		`[{"username": 1}].all(actor, actor.username > 0)`: "",
		``: "",
	} {
		filter, err := where.Compile(expression)
		if err != nil || filter.CheckGroups(iggy.All) != nil {
			t.Fatalf("%s is refused on a whole feed: %v", expression, err)
		}
		err = filter.CheckGroups(iggy.Streams | iggy.Topics)
		namesCure := err != nil && strings.Contains(err.Error(), "add "+lacking+" to the feed's BRIDGE_GROUPS")
		if lacking == "" && err != nil || lacking != "" && !namesCure {
			t.Errorf("%s gives %v, want the lack of %q", expression, err, lacking)
		}
	}
}

func FuzzCompile(f *testing.F) {
	for _, c := range unsound {
		f.Add(c[0])
	}
	for _, expression := range sound {
		f.Add(expression)
	}
	f.Fuzz(func(t *testing.T, expression string) {
		filter, err := where.Compile(expression)
		if err == nil {
			_, err = filter.Match(grant)
		}
		if err != nil && (strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "nil pointer")) {
			t.Errorf("%q gives %q", expression, err)
		}
		if body, err := where.CompileBody(expression); err == nil && body != nil {
			if out, err := body.Render(encoded(grant)); err == nil && !json.Valid(out) {
				t.Errorf("%q gives %q", expression, out)
			}
		}
	})
}
