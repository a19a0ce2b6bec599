package iggytest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// sdkReading is what Iggy's own SDK, which decodes strictly, made of a run of pages.
type sdkReading struct {
	statuses []status
	entries  []string
	failure  string
}

func readWithSDK(t *testing.T, n *Node, username, secret, start string) (r sdkReading) {
	t.Helper()
	python := os.Getenv("IGGY_SDK_PYTHON")
	if python == "" {
		t.Skip("set IGGY_SDK_PYTHON to a Python that has the package apache-iggy")
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), python, "testdata/sdk.py", n.URL(), username, secret, start)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		r.failure = fmt.Sprint(err, ": ", stderr.String())
	}
	for line := range bytes.Lines(out) {
		page := parse[struct {
			Status  status
			Entries []string
		}](t, line)
		r.statuses, r.entries = append(r.statuses, page.Status), append(r.entries, page.Entries...)
	}
	return r
}

func TestTheOfficialSDKReadsEveryKindOfRecord(t *testing.T) {
	s := start(t, Options{Seed: 1, MaxPage: 100, FirstOp: 1<<53 + 1})
	s.Churn(3000)
	var want []string
	kinds, reasons := map[string]bool{}, map[string]bool{}
	for _, r := range present(s).Records {
		body := parse[struct {
			Actor  json.Number `json:"actor_user_id"`
			Reason string
		}](t, r.Raw)
		want = append(want, fmt.Sprintf("%d %d %s %s %s %s %s", r.Op, r.Ordinal, r.Checksum, r.Group, r.Kind, body.Actor, body.Reason))
		kinds[r.Kind] = true
		if body.Reason != "" {
			reasons[r.Kind+" "+body.Reason] = true
		}
	}
	if len(kinds) != 21 || len(reasons) != 9 {
		t.Fatalf("the history has %d kinds, and the reasons %v", len(kinds), reasons)
	}
	got := readWithSDK(t, s.Node(0), Username, Password, "earliest")
	if got.failure != "" || !slices.Equal(got.entries, want) {
		t.Errorf("the SDK read %d of %d records, starting with %q. %s", len(got.entries), len(want), got.entries[:min(3, len(got.entries))], got.failure)
	}
}

func TestTheOfficialSDKListsTheStateThroughEmptyPagesAndAPassingBehind(t *testing.T) {
	s := start(t, Options{Seed: 2, MaxPage: 1, BehindEvery: 7})
	s.Churn(1000)
	var want []string
	for _, item := range s.State() {
		want = append(want, parse[struct{ Group string }](t, item).Group)
	}
	slices.SortFunc(want, func(a, b string) int { return int(groupNamed(a)) - int(groupNamed(b)) })
	if groups := slices.Compact(slices.Clone(want)); len(groups) != int(groupCount)-1 {
		t.Fatalf("the state has only %v", groups)
	}
	for range 4 { // so that some listing opens with an empty page
		got := readWithSDK(t, s.Node(0), "", Token, "current")
		if got.failure != "" || !slices.Equal(got.entries, want) || !slices.Contains(got.statuses, statusBehind) {
			t.Fatalf("the SDK read %d of %d items, in pages that were %v. %s", len(got.entries), len(want), got.statuses, got.failure)
		}
	}
}

func TestTheOfficialSDKMeetsEachStatus(t *testing.T) {
	for _, c := range []struct {
		want    status
		arrange func(*Server)
	}{
		{statusOK, func(s *Server) { s.Append("200", "1", `"body":"3q2+7w=="`) }},
		{statusBehind, func(s *Server) { s.Restore(1) }},
		{statusBehind, func(s *Server) { s.Node(0).SetStarting(true) }},
		{statusExpired, func(s *Server) { s.ChurnResources(10) }},
		{statusReset, (*Server).Wipe},
	} {
		s := start(t, Options{ResourceCapacity: 5})
		s.CreateStream("orders")
		cursor := latest(t, s)
		c.arrange(s)
		if got := readWithSDK(t, s.Node(0), Username, Password, cursor); got.failure != "" || !slices.Equal(got.statuses, []status{c.want}) {
			t.Errorf("the SDK saw %v, want %s. %s", got.statuses, c.want, got.failure)
		}
	}
}

func TestTheOfficialSDKRecognisesEachRefusal(t *testing.T) {
	s := start(t, Options{})
	s.CreateUser("unprivileged")
	gone := s.CreateUser("gone")
	token := s.As(gone).CreateToken("ci", time.Time{})
	s.SetActive(gone, false)
	for want, as := range map[string][2]string{
		"invalid credentials": {Username, "wrong"},
		"unauthenticated":     {"", "wrong"}, // the SDK's word for any 401
		"user inactive":       {"", token},
		"unauthorized":        {"unprivileged", Password},
	} {
		if got := readWithSDK(t, s.Node(0), as[0], as[1], "earliest"); !strings.Contains(strings.ToLower(got.failure), want) {
			t.Errorf("got %q, want %q", got.failure, want)
		}
	}
}
