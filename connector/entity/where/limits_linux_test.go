package where_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"iggybridge/connector/entity/where"
)

func nest(open, inner, end string, times int) string {
	return strings.Repeat(open, times) + inner + strings.Repeat(end, times)
}

// hostile returns expressions that would take gigabytes or hours, each with a part of its error.
// That is empty for one that only has to end soon.
func hostile() [][2]string {
	const tenfold = `.replace("a", "aaaaaaaaaa")`
	million := `"aaaaaaaaaa"` + strings.Repeat(tenfold, 5)
	withMillion := func(use string) string { return `[` + million + `].all(s, ` + use + `)` }
	many := func(part, between string, times int) string { return strings.Repeat(part+between, times) + part }
	return [][2]string{
		{strings.Repeat("exact || ", 100_000) + "exact", "longer than the limit"},
		{nest("(", "exact", ")", 2000), "nested deeper"},
		{nest("[", "1", "]", 2000) + " == []", "nested deeper"},
		{many("1", "+", 4000) + " > 0", "nested deeper"},
		{nest("[1].map(x, ", "x", ")", 24) + " == []", "limit"},
		{"[1]" + strings.Repeat(".map(x, {x: x})", 24) + " == []", "loops"},
		{"optional.of(1)" + strings.Repeat(".optMap(x, [x, x])", 24) + ".hasValue()", "loops"},
		{"size([1]" + strings.Repeat(".map(x, "+nest("{x: ", "x", "}", 20)+")", 6) + ") > 0", ""},
		{"size([1]" + strings.Repeat(".map(x, "+nest("[", "x", "]", 24)+")", 6) + ") > 0", ""},
		{"size([1]" + strings.Repeat(".map(x, "+nest("[", "x", "]", 24)+")", 5) + ".map(x, [" + many("x==x", ",", 1400) + "])) > 0", ""},
		{"size(" + nest("[1].map(x, "+strings.Repeat("[", 3), "x", strings.Repeat("]", 3)+")", 6) + ") > 0", ""},
		{"size([" + many("[]", ",", 2700) + "]) > 0", ""},
		{"size([" + many("{}=={}", ",", 1100) + "]) > 0", ""},
		{"size([" + many(nest("{1:", "op", "}", 28), ",", 68) + "]) > 0", ""},
		{"size([" + many(nest("{", "op", ":1}", 28), ",", 68) + "]) > 0", ""},
		{"size([" + many(nest("[", "op", "]", 28), ",", 130) + "]) > 0", ""},
		{"size([" + many(nest("optional.of(", "op", ")", 28), ",", 20) + "]) > 0", ""},
		{many("(?", "", 4000), "at 1:"},
		{`id.matches("` + strings.Repeat(`(abcdefghij){1000}`, 200) + `")`, "regular expressions"},
		{many(`id.matches(r"^\pL{400}$")`, "||", 250), "regular expressions"},
		{`id.matches(id + "` + strings.Repeat(`(abcdefghij){1000}`, 30) + `")`, "at 1:|regular expressions"},
		{`id.matches(` + million + `)`, "cost limit"},
		{million + `.matches("(a*){900}b")`, "cost limit"},
		{million + strings.Repeat(tenfold, 6) + ` == ""`, "cost limit"},
		{withMillion(`s.replace("", s) == ""`), "cost limit"},
		{withMillion(`s.split("").join(s) == ""`), "cost limit"},
		{million + tenfold + `.split("") == []`, "cost limit"},
		{withMillion(`(s + s).indexOf(s + "b") > 0`), "cost limit"},
		{withMillion(`"%s".format([[` + many("s", ",", 2000) + `]]) == ""`), "cost limit"},
		{withMillion(`granted.all(g, granted.all(h, !{"a": 1}[?s].hasValue() && !(s in ["a"])))`), "cost limit"},
		{`"%.2000000000f".format([1.0]) == ""`, "at 1:"},
		{`("%.2000000000" + "f").format([1.0]) == ""`, "at 1:|precision"},
		{`[summary + "x"]` + strings.Repeat(".map(s, "+many("s", "+", 19)+")", 6) + ` == [""]`, "cost limit"},
		{`[[1]]` + strings.Repeat(".map(l, "+many("l", "+", 19)+")", 6) + ` == []`, "cost limit"},
		{`[1]` + strings.Repeat(".map(x, ["+many("x", ",", 200)+"])", 6) + ` == []`, "cost limit"},
		{`granted.all(a, granted.all(b, size(granted.filter(c, false)) == 0))`, "cost limit"},
		{`granted.all(a, granted.all(b, granted == granted)) || true`, "cost limit"},
		{`granted.all(a, granted.all(b, timestamp(0).getHours("Europe/Paris") >= 0))`, "cost limit"},
	}
}

// The cap holds for a whole process, so the test runs itself again.
func TestAHostileExpressionEndsSoonUnderACapOnMemory(t *testing.T) {
	const childMark = "WHERE_TEST_CAPPED"
	if os.Getenv(childMark) == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=3m")
		child.Env = append(os.Environ(), childMark+"=1", "GOMAXPROCS=2")
		out, err := child.CombinedOutput()
		t.Logf("%.8000s", out)
		if err != nil {
			t.Fatal(err)
		}
		return
	}
	build, _ := debug.ReadBuildInfo()
	if slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector needs far more memory")
	}
	const memory = 384 << 20
	if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: memory, Max: memory}); err != nil {
		t.Fatal(err)
	}
	e := manyGrants()
	whole, _ := json.Marshal(map[string]any{"data": e.Change}) // a route would leave the grants out
	for _, c := range hostile() {
		start := processorTime(t)
		filter, asFilter := where.Compile(c[0])
		if asFilter == nil {
			_, asFilter = filter.Match(e)
		}
		body, asBody := where.CompileBody(c[0])
		if asBody == nil {
			_, asBody = body.Render(whole)
		}
		took := processorTime(t) - start
		t.Logf("%6d ms: %.70s", took.Milliseconds(), c[0])
		want := regexp.MustCompile(c[1])
		if took > 5*time.Second || !want.MatchString(fmt.Sprint(asFilter)) || !want.MatchString(fmt.Sprint(asBody)) {
			t.Errorf("it gives %.200v, and as a body %.200v; want %q", asFilter, asBody, c[1])
		}
	}
	for _, expression := range []string{nest("toJSON(", `'"'`, ")", 30), `"\x00"` + strings.Repeat(`.replace("\x00", "\x00\x00\x00\x00")`, 12)} {
		if _, err := where.CompileBody(expression); err == nil || !strings.Contains(err.Error(), "cost limit") {
			t.Errorf("%.70s gives %v", expression, err)
		}
	}
}

// processorTime does not grow while other programs have the cores.
func processorTime(t *testing.T) time.Duration {
	t.Helper()
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		t.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
