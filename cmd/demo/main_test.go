package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

// expect runs the demo until it has printed these phrases in order, and then interrupts it if it would not end.
func expect(t *testing.T, o options, phrases ...string) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	printed, out := io.Pipe()
	go func() { out.CloseWithError(run(ctx, out, o)) }()
	lines := bufio.NewScanner(printed)
	for lines.Scan() {
		t.Log(lines.Text())
		if len(phrases) > 0 && strings.Contains(lines.Text(), phrases[0]) {
			phrases = phrases[1:]
		}
		if len(phrases) == 0 && o.realServer {
			interrupt()
		}
	}
	if lines.Err() != nil || len(phrases) > 0 {
		t.Errorf("it ended with %v, and had yet to print %q", lines.Err(), phrases)
	}
}

// exportServer starts a server, and sets the variables with which a bridge would read it.
func exportServer(t *testing.T) *iggytest.Server {
	server, settings := testbed.Iggy(t, iggytest.Options{})
	for name, value := range settings {
		t.Setenv(name, value)
	}
	return server
}

func TestTheStoryEndsWithAnExactMirrorAndTouchesNoRealServer(t *testing.T) {
	server := exportServer(t)
	expect(t, options{}, "reason=initial", `"faxes" was added`, "user_deleted", "reason=expired", `"faxes" was deleted`, "equals the server: 5 entities",
		`"deployer" created topic "faxes" of stream "legacy"`, "may be missing", `somebody deleted stream "legacy"`)
	if n := server.Node(0).Requests(); n > 0 {
		t.Errorf("the server at BRIDGE_IGGY_URL got %d requests", n)
	}
}

func TestTheConsoleOpensOnDaysOfHistory(t *testing.T) {
	if testing.Short() {
		t.Skip("it plays three days of history")
	}
	ctx, interrupt := context.WithCancel(t.Context())
	printed, out := io.Pipe()
	go func() { out.CloseWithError(run(ctx, out, options{keep: true})) }()
	told := map[string]string{}
	for lines := bufio.NewScanner(printed); told["Its token"] == "" && lines.Scan(); {
		label, value, _ := strings.Cut(lines.Text(), ": ")
		told[strings.TrimSpace(label)] = strings.TrimSpace(value)
	}
	defer func() {
		interrupt()
		if _, err := io.Copy(io.Discard, printed); err != nil {
			t.Error(err)
		}
	}()

	for page, phrase := range map[string]string{
		"":                              "alerts",
		"activity":                      "because Iggy no longer held them",
		"timeline?actor=maria":          "deactivated user",
		"browse?stream=payments&at=12h": "user=contractor",
		"timeline?actor=jonas&q=expiry": "from 7 days to 90 days",
		"browse?at=2d":                  "legacy-billing",
	} {
		request, _ := http.NewRequest(http.MethodGet, told["The console"]+page, nil)
		request.Header.Set("Authorization", "Bearer "+told["Its token"])
		answer, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(answer.Body)
		answer.Body.Close()
		if answer.StatusCode != http.StatusOK || !strings.Contains(string(body), phrase) {
			t.Errorf("%q is answered with %s, and should say %q:\n%s", page, answer.Status, phrase, body)
		}
	}
}

func TestItBridgesARealServerWhenAskedTo(t *testing.T) {
	exportServer(t).CreateStream("given")
	expect(t, options{realServer: true}, "NATS is at", "given")
}
