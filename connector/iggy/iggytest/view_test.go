package iggytest

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"
	"time"
)

func TestCursorsAreJudgedInIggysOrder(t *testing.T) {
	s := start(t, Options{ActivityCapacity: 2})
	empty := cursor{logID: s.model.log.id}.String()
	s.CreateUser("ada")
	oldResource := latest(t, s)
	s.ChurnActivity(1)
	evictedActivity := latest(t, s)
	s.ChurnActivity(5)
	s.CreateStream("orders")
	newest := latest(t, s)

	edited := func(text string, edit func(c *cursor)) string {
		c, err := parseCursor(text)
		if err != nil {
			t.Fatal(err)
		}
		edit(&c)
		return c.String()
	}
	for _, c := range []struct {
		name, cursor, groups string
		want                 status
	}{
		{"another log, past the head", edited(newest, func(c *cursor) { c.logID.hi++; c.op++ }), "", statusReset},
		{"op 0, nothing evicted from the selected ring", empty, "users", statusOK},
		{"op 0, something evicted", empty, "", statusExpired},
		{"past the head", edited(newest, func(c *cursor) { c.op++ }), "", statusBehind},
		{"retained", newest, "", statusOK},
		{"retained, another checksum", edited(oldResource, func(c *cursor) { c.checksum.lo++ }), "", statusReset},
		{"retained, below a selected ring's evictions", oldResource, "", statusExpired},
		{"retained, below another ring's evictions", oldResource, "users", statusOK},
		{"evicted from a ring that is not selected", evictedActivity, "users", statusExpired},
		{"never existed", edited(newest, func(c *cursor) { c.ordinal++ }), "", statusReset},
	} {
		p := get(t, s.Node(0), "after="+c.cursor+"&groups="+c.groups)
		lost := c.want == statusExpired || c.want == statusReset
		if p.Status != c.want || (p.Next == nil) != lost || c.want == statusBehind && *p.Next != c.cursor {
			t.Errorf("%s: got %s with next %v, want %s", c.name, p.Status, p.Next, c.want)
		}
	}
}

func TestPagesAddUpToTheSelectedRecords(t *testing.T) {
	s := start(t, Options{Seed: 1, MaxPage: 3, FirstOp: 1<<53 + 1})
	s.Churn(400)
	s.Append("200", "1", `"body":"3q2+7w=="`)
	s.Append("1", "9", `{"body":"3q2+7w=="}`)
	for list, groups := range map[string][]string{"": nil, "streams": {"streams"}, "topics,sessions": {"topics", "sessions"}} {
		var want []string
		for _, r := range present(s).Records {
			if r.In(groups) {
				want = append(want, string(r.Raw))
			}
		}
		pages, got := drain(t, s.Node(0), "from=earliest", "&groups="+list)
		if !slices.Equal(got, want) {
			t.Errorf("groups=%s: got %d records, want %d", list, len(got), len(want))
		}
		if !slices.ContainsFunc(pages, func(p answer) bool { return p.HasMore && len(p.Records) == 0 }) {
			t.Errorf("groups=%s: no page was empty with has_more", list)
		}
	}
}

func TestNextMovesOverFilteredRecordsOfSelectedRingsOnly(t *testing.T) {
	s := start(t, Options{})
	s.CreateUser("ada")
	user := latest(t, s)
	s.ChurnActivity(3)
	for _, from := range []string{"earliest", "latest"} {
		if p := get(t, s.Node(0), "groups=streams&from="+from); len(p.Records) != 0 || *p.Next != user || p.HeadOp != 5 {
			t.Errorf("from=%s: got %+v, want no records and the user's cursor", from, p)
		}
	}
}

func TestAPageStopsAtItsSizeAndScanLimits(t *testing.T) {
	s := start(t, Options{ResourceCapacity: 2 * maxScan})
	id := s.CreateStream("orders")
	s.PadStream(id, 2*maxPageBytes)
	s.PadStream(id, maxPageBytes/3)
	s.PadStream(id, maxPageBytes/3)
	s.PadStream(id, maxPageBytes/3)
	sizes := func(groups string) (sizes []int) {
		pages, _ := drain(t, s.Node(0), "from=earliest", "&groups="+groups)
		for _, p := range pages {
			sizes = append(sizes, len(p.Records))
		}
		return sizes
	}
	if got := sizes("streams"); !slices.Equal(got, []int{1, 1, 2, 1}) {
		t.Errorf("pages of large records hold %v", got)
	}
	s.commit(func(m *model) {
		for range maxScan {
			m.log.add(Record{Op: m.log.head, Ordinal: m.op.records, group: streams})
			m.op.records++
		}
	})
	s.CreateUser("ada")
	if got := sizes("users"); !slices.Equal(got, []int{1, 1}) {
		t.Errorf("pages of a long scan hold %v", got)
	}
}

func TestSessionChurnHidesResourceHistoryFromAllGroups(t *testing.T) {
	s := start(t, Options{Nodes: 2})
	s.Node(0).SetCapacity(10, 2)
	s.CreateUser("ada")
	s.ChurnActivity(5)
	s.Node(0).SetCapacity(10, 10)
	for _, c := range []struct {
		node            int
		groups          string
		oldest, records int
	}{{0, "", 6, 2}, {0, "users", 1, 2}, {1, "", 1, 7}} {
		p := get(t, s.Node(c.node), "from=earliest&groups="+c.groups)
		if int(p.OldestOp) != c.oldest || len(p.Records) != c.records {
			t.Errorf("%+v: got oldest_op %d and %d records", c, p.OldestOp, len(p.Records))
		}
	}
}

func TestTimeBoundsAreInclusiveAndLookLikeAnIdleLog(t *testing.T) {
	var micros atomic.Int64
	s := start(t, Options{Now: func() time.Time { return time.UnixMicro(micros.Load()) }})
	cursors := []string{latest(t, s)}
	for range 5 {
		micros.Add(10)
		s.CreateStream("orders")
		cursors = append(cursors, latest(t, s))
	}
	if p := get(t, s.Node(0), "from=earliest&since=20&until=40"); len(p.Records) != 3 || p.HasMore || *p.Next != cursors[4] {
		t.Errorf("got %d records and has_more %t", len(p.Records), p.HasMore)
	}
	if p := get(t, s.Node(0), "since=51&after="+cursors[1]); len(p.Records) != 0 || *p.Next != cursors[1] {
		t.Error("records before since came, or moved next")
	}
}

func TestCurrentPagesListTheStateInGroupOrder(t *testing.T) {
	s := start(t, Options{Seed: 2, MaxPage: 20})
	s.Populate(3 * maxChunkSize)
	s.Churn(500)
	pages, items := drain(t, s.Node(0), "from=current", "")

	var order []group
	for _, item := range items {
		order = append(order, groupNamed(parse[struct{ Group string }](t, []byte(item)).Group))
	}
	if got := slices.Compact(order); !slices.IsSorted(got) || len(got) != int(groupCount)-1 {
		t.Errorf("the groups came as %v", got)
	}
	var want []string
	for _, item := range s.State() {
		want = append(want, string(item))
	}
	slices.Sort(items)
	slices.Sort(want)
	if !slices.Equal(items, want) {
		t.Errorf("got %d items, want %d", len(items), len(want))
	}
	if anchor := latest(t, s); slices.ContainsFunc(pages, func(p answer) bool { return *p.Next != anchor }) {
		t.Error("a page has another anchor")
	}
}

func TestTheStateDriftsBetweenPagesUntilTheAnchorExpires(t *testing.T) {
	s := start(t, Options{Drift: 10, ResourceCapacity: 20})
	s.Populate(200)
	first := get(t, s.Node(0), "from=current&limit=1")
	p := get(t, s.Node(0), "from=current&limit=1&current_after="+first.Token)
	if p.HeadOp != first.HeadOp+10 || *p.Next != *first.Next {
		t.Errorf("the head went from %d to %d", first.HeadOp, p.HeadOp)
	}
	for p.HasMore {
		p = get(t, s.Node(0), "from=current&limit=1&current_after="+p.Token)
	}
	if p.Status != statusExpired {
		t.Errorf("the listing ended with %s", p.Status)
	}
}

func TestAFrozenNodeAnswersFromItsStaleHead(t *testing.T) {
	s := start(t, Options{Nodes: 2})
	stale := s.Node(1)
	s.CreateStream("orders")
	stale.Freeze()
	s.DeleteStream(0)
	if p := get(t, stale, "from=current"); p.HeadOp != 2 || len(p.Items) != 2 {
		t.Errorf("got head_op %d and %d items", p.HeadOp, len(p.Items))
	}
	before := get(t, stale, "after="+latest(t, s)).Status
	stale.Thaw()
	if after := get(t, stale, "after="+latest(t, s)).Status; before != statusBehind || after != statusOK {
		t.Errorf("got %s, then %s", before, after)
	}
}

func TestARestoredServerIsBehindAndThenReset(t *testing.T) {
	s := start(t, Options{Seed: 3})
	s.Churn(200)
	backup, state := s.HeadOp(), s.State()
	s.Churn(200)
	lost := latest(t, s)

	s.Restore(backup)
	if !sameItems(s.State(), state) || !sameItems(s.Histories()[0].StateAt(backup), state) {
		t.Error("the state is not the backup's")
	}
	before := get(t, s.Node(0), "after="+lost).Status
	s.Churn(200)
	if after := get(t, s.Node(0), "after="+lost).Status; before != statusBehind || after != statusReset {
		t.Errorf("got %s, then %s", before, after)
	}
	old, now := s.Histories()[0], present(s)
	for i := range min(len(old.Records), len(now.Records)) {
		if shared := old.Records[i].Checksum == now.Records[i].Checksum; shared != (now.Records[i].Op <= backup) {
			t.Fatalf("record %d: shared is %t", i, shared)
		}
	}
}

func TestAWipedServerHasAnotherLog(t *testing.T) {
	s := start(t, Options{ResourceCapacity: 5})
	s.Churn(50)
	id, lost := s.LogID(), latest(t, s)
	s.Wipe()
	p := get(t, s.Node(0), "after="+lost)
	if p.Status != statusReset || p.LogID == id || p.HeadOp != 1 || p.OldestOp != 1 || len(s.State()) != 1 {
		t.Errorf("got %+v", p)
	}
}

func TestANodeIsBehindWithoutALogIDUntilOp1CreatesRoot(t *testing.T) {
	s := start(t, Options{})
	n := s.Node(0)
	n.SetStarting(true)
	if p := get(t, n, "from=current"); p.Status != statusBehind || p.LogID != "" || p.Next != nil || p.HeadOp != 0 {
		t.Errorf("got %+v", p)
	}
	n.SetStarting(false)
	p := get(t, n, "from=earliest")
	const want = `^{"op":1,"ordinal":0,"checksum":"\w+","timestamp":\d+,"group":"users","kind":"user_created","user_id":0,`
	if len(p.Records) != 1 || !regexp.MustCompile(want).Match(p.Records[0]) {
		t.Errorf("got %s", p.Records)
	}
}

func TestOnlyAListingWithSessionsIsBehindInPassing(t *testing.T) {
	s := start(t, Options{BehindEvery: 1})
	s.CreateStream("orders")
	n := s.Node(0)
	drain(t, n, "from=current", "&limit=1&groups=streams,users")
	second := "from=current&limit=1&current_after=" + get(t, n, "from=current&limit=1").Token
	if p := get(t, n, second); p.Status != statusBehind || len(p.Items) > 0 || p.HasMore || p.HeadOp != s.HeadOp() {
		t.Errorf("got %+v, want behind", p)
	}
	if p := get(t, n, second); p.Status != statusOK || len(p.Items) != 1 {
		t.Errorf("the same token then gave %+v", p)
	}
}

func TestAListingCanOpenWithAnEmptyPage(t *testing.T) {
	s := start(t, Options{MaxPage: 1})
	s.CreateStream("orders")
	for groups, want := range map[string]int{"": 2, "users": 1} {
		for empty := false; !empty; {
			pages, items := drain(t, s.Node(0), "from=current", "&groups="+groups)
			empty = len(pages[0].Items) == 0
			if len(items) != want {
				t.Fatalf("groups=%s: got %q", groups, items)
			}
		}
	}
}

func sameItems[V ~[]byte](a, b map[string]V) bool {
	return maps.EqualFunc(a, b, func(x, y V) bool { return string(x) == string(y) })
}

func BenchmarkPage(b *testing.B) {
	s := start(b, Options{ResourceCapacity: 1 << 20})
	s.Populate(1_000_000)
	for _, from := range []string{"earliest", "current"} {
		b.Run(from, func(b *testing.B) {
			url := changesURL(s.Node(0), fmt.Sprintf("from=%s&limit=%d", from, maxLimit))
			for b.Loop() {
				call(b, url, Token, "")
			}
		})
	}
}
