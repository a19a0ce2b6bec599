package route_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/route"
	"iggybridge/internal/test/feedtest"
	"iggybridge/internal/test/memfeed"
	"iggybridge/internal/test/testbed"
)

var recordRoutesAs = flag.String("record-routes", "", "write what this version's routes store to a new folder of this name, such as routes3, under testdata")

// The ids of what every scene begins with.
const (
	salesEU   = 0
	salesUS   = 1
	salesAsia = 2
	payroll   = 3
	alice     = 1
)

// A script makes the middle of one archived feed.
type script struct {
	name string
	// groups is what the feed carries, if not everything.
	groups iggy.Groups
	play   func(*scene)
}

var scripts = []script{
	{name: "calm", play: playCalm},
	{name: "activity-lost", play: playActivityLost},
	{name: "all-lost", play: playAllLost},
	{name: "interrupted", play: playInterrupted},
	{name: "unknown-record", play: playUnknownRecord},
	{name: "hole", play: playHole},
	{name: "other-source", play: playOtherSource},
	{name: "published-again", play: playPublishedAgain},
	{name: "some-groups", groups: iggy.Streams | iggy.Topics | iggy.Users, play: playSomeGroups},
}

func playCalm(s *scene) {
	s.CreateTopic(salesUS, "returns", 2)
	other := s.OpenSession()
	member := other.Join(salesEU, 0, 0)
	s.HandOver(salesEU, 0, 0, 1, member)
	other.Logout()
	s.RenameStream(payroll, "sales-pay")
	s.RenameStream(salesAsia, "asia")
	s.Grant(alice, iggytest.OnStream(salesEU, "read_stream"))
	s.DeleteStream(salesEU)
	s.DeleteUser(alice)
}

func playActivityLost(s *scene) {
	s.endCalm()
	s.bridge.Stop()
	s.client.Logout()
	s.OpenSession()
	s.CreateTopic(salesUS, "returns", 2)
	s.RenameStream(salesAsia, "asia")
	s.DeleteStream(salesEU)
	s.OpenSession()
	s.evict(roomy, 1)
	s.bridge.Start()
}

func playAllLost(s *scene) {
	s.endCalm()
	s.bridge.Stop()
	s.client.Logout()
	s.OpenSession()
	s.RenameStream(salesAsia, "hr")
	s.DeleteStream(salesUS)
	reused := s.CreateStream("legal")
	s.DeleteToken("ci")
	s.CreateToken("ci", time.Time{})
	s.DeleteToken("backup")
	s.DeleteUser(alice)
	eve := s.CreateUser("eve")

	lost := len(s.Histories()[0].Records)
	s.CreateTopic(salesAsia, "salaries", 1)
	s.CreateTopic(reused, "cases", 1)
	s.CreateToken("backup", time.Time{})
	s.Grant(eve, iggytest.Global("read_streams"))
	s.As(eve).DeleteStream(salesEU)
	s.CreateStream("sales-new")
	rescued := len(s.Histories()[0].Records) - lost
	s.evict(rescued, 1)
	s.bridge.Start()
}

// playInterrupted breaks off a requested snapshot, and then one that was to mend a loss.
func playInterrupted(s *scene) {
	s.endCalm()
	s.bridge.CrashAfter(4, s.bridge.RequestRebuild)
	s.CreateTopic(salesUS, "returns", 2)
	s.bridge.Start()
	s.bridge.Settle()

	s.bridge.Stop()
	s.RenameTopic(salesEU, 0, "invoices")
	s.RenameStream(salesUS, "sales-america")
	s.evict(1, 1)
	s.bridge.CrashAfter(5, s.bridge.Start)
	s.DeleteStream(salesAsia)
	s.bridge.Start()
}

func playUnknownRecord(s *scene) {
	s.endCalm()
	s.Append("sessions", "session_suspended", `"seconds":5`)
	s.CreateTopic(salesUS, "returns", 2)
	s.Append("topics", "topic_frozen", `"stream_id":0,"topic_id":0`)
	s.DeleteStream(salesEU)
}

func playHole(s *scene) {
	s.endCalm()
	s.RenameStream(salesAsia, "hr")
	s.collect()
	s.feed = s.feed[:len(s.feed)-1]
	s.CreateTopic(salesAsia, "salaries", 1)
	s.DeleteStream(salesEU)
}

// playOtherSource adds a rename by another source, which only its source and epoch tell from a later record of this server.
func playOtherSource(s *scene) {
	s.RenameStream(salesEU, "sales-europe")
	s.endCalm()
	rename := s.feed[len(s.feed)-1]
	var e seenEvent
	must(s.t, json.Unmarshal(rename, &e))
	forge := strings.NewReplacer(
		`"source":"/iggy"`, `"source":"/iggy/staging"`,
		`"sales-europe"`, `"sales-staging"`,
		e.Epoch, "staging000",
		`"ordinal":0`, `"ordinal":1`,
		fmt.Sprintf(`"id":"%d-0-`, e.Data.Op), fmt.Sprintf(`"id":"%d-1-`, e.Data.Op),
		e.Data.Checksum, strings.Repeat("f", len(e.Data.Checksum)),
	)
	s.feed = append(s.feed, []byte(forge.Replace(string(rename))))
	s.CreateTopic(salesEU, "returns", 2)
	s.RenameStream(salesEU, "sales-emea")
	s.DeleteStream(salesUS)
}

// playPublishedAgain repeats a change of the running epoch, and then one of the epoch before.
func playPublishedAgain(s *scene) {
	s.RenameStream(salesEU, "sales-europe")
	s.collect()
	ofEarlierEpoch := s.feed[len(s.feed)-1]
	s.bridge.Rebuild()
	s.RenameStream(salesEU, "sales-emea")
	s.collect()
	ofRunningEpoch := s.feed[len(s.feed)-1]
	s.RenameStream(salesEU, "sales-west")
	s.endCalm()
	s.feed = append(s.feed, ofRunningEpoch)
	s.CreateTopic(salesEU, "returns", 2)
	s.collect()
	s.feed = append(s.feed, ofEarlierEpoch)
	s.DeleteStream(salesEU)
}

// playSomeGroups is not calm, since a release may tell of a new topic's partitions, which this feed does not carry.
func playSomeGroups(s *scene) {
	s.endCalm()
	s.CreateTopic(salesUS, "returns", 2)
	s.CreateTopic(salesEU, "refunds", 2)
	s.DeleteStream(salesEU)
}

func TestRecordAnArchive(t *testing.T) {
	if *recordRoutesAs == "" {
		t.Skip("give -record-routes to archive what this version's routes store")
	}
	folder := filepath.Join("testdata", *recordRoutesAs)
	must(t, os.MkdirAll(folder, 0o750))
	for _, script := range scripts {
		t.Run(script.name, func(t *testing.T) {
			t.Parallel()
			writeArchive(t, filepath.Join(folder, script.name+".json.gz"), record(t, script))
		})
	}
}

func record(t *testing.T, script script) *archive {
	s := newScene(t, script.groups)
	a := &archive{First: s.state()}
	firstSnapshot := len(s.feed)

	script.play(s)
	s.collect()
	s.bridge.Rebuild()
	s.CreateStream("sales-last")
	s.collect()
	s.bridge.Stop()

	a.Feed = rawMessages(s.feed)
	a.Final = s.state()
	a.Calm = s.calm
	if a.Calm == 0 {
		a.Calm = len(a.Feed)
	}
	a.Routes = []archivedRoute{
		{Name: "everything"},
		{Name: "scoped", Streams: "sales-*"},
		{Name: "latest", Latest: true},
	}
	// The last change is left out, so that a route has something to send from every checkpoint.
	changes := s.feed[firstSnapshot : len(s.feed)-1]
	for i := range a.Routes {
		recordRoute(t, &a.Routes[i], s.feed[:firstSnapshot], changes)
	}
	return a
}

// recordRoute adds the events to the feed one by one, so that those which give no event leave a checkpoint too.
func recordRoute(t *testing.T, r *archivedRoute, snapshot, changes [][]byte) {
	feed := memfeed.Of(snapshot...)
	dest := &store{maxBatch: 1}
	cfg := r.config()
	cfg.Lease = time.Second // progress without events is saved when the lease is renewed
	_, stop := run(t, &route.Feed{Reader: feed}, dest, cfg)
	await := func(offset int) {
		testbed.Eventually(t, "the route has saved its place", func() bool {
			saved, err := dest.Look(t.Context())
			must(t, err)
			return hasFinished(saved, offset)
		})
	}
	await(len(snapshot) - 1)
	for i, e := range changes {
		feed.Append(e)
		await(len(snapshot) + i)
	}
	stop()

	r.Events = rawMessages(dest.events)
	var last commit
	for _, c := range dest.history {
		at := c.checkpoint.Route
		onlyRenewed := c.events == last.events && at == last.checkpoint.Route
		last = c
		if onlyRenewed || !at.Placed() { // without a place, a route starts as its settings say
			continue
		}
		r.Checkpoints = append(r.Checkpoints, archivedCheckpoint{
			Stored: c.checkpoint.Encode(),
			Sent:   c.events,
			Offset: int(at.At.Offset),
			InHand: at.Partial,
		})
	}
}

// A scene is a small server, and a feed of it with which a script can tamper.
type scene struct {
	*iggytest.Server
	t      *testing.T
	bridge *feedtest.Bridge
	client iggytest.Session

	feed [][]byte
	// collected counts the bridge's events that have been copied to the feed.
	collected int
	// calm is the feed's length when its trouble began, or zero.
	calm int
}

func newScene(t *testing.T, groups iggy.Groups) *scene {
	b := feedtest.New(t, iggytest.Options{Seed: 1})
	b.Config.Groups = groups
	s := &scene{Server: b.Iggy, t: t, bridge: b}
	for _, name := range []string{"sales-eu", "sales-us", "sales-asia", "payroll"} {
		s.CreateStream(name)
	}
	s.CreateTopic(salesEU, "orders", 2)
	s.CreateConsumerGroup(salesEU, 0, "billing")
	s.CreateTopic(salesAsia, "orders", 1)
	s.CreateUser("alice")
	expiry := time.Now().AddDate(1, 0, 0)
	s.CreateToken("ci", expiry)
	s.CreateToken("backup", expiry)
	s.client = s.OpenSession()
	s.client.Join(salesEU, 0, 0)
	b.Start()
	s.collect()
	return s
}

// collect brings the feed up to date.
func (s *scene) collect() {
	s.bridge.Settle()
	events := s.bridge.Events()
	s.feed = append(s.feed, events[s.collected:]...)
	s.collected = len(events)
}

func (s *scene) endCalm() {
	s.collect()
	s.calm = len(s.feed)
}

// roomy is a ring that no script fills.
const roomy = 1000

// evict makes the server forget all but so many records of each ring.
func (s *scene) evict(resource, activity int) {
	s.Node(0).SetCapacity(resource, activity)
	s.Node(0).SetCapacity(roomy, roomy)
}

// state returns the server's items in the groups that the feed carries.
func (s *scene) state() map[string]json.RawMessage {
	items := maps.Clone(s.State())
	groups := s.bridge.Config.Groups
	if groups == 0 {
		return items
	}
	maps.DeleteFunc(items, func(_ string, raw json.RawMessage) bool {
		var item struct{ Group string }
		must(s.t, json.Unmarshal(raw, &item))
		return !slices.Contains(groups.Names(), item.Group)
	})
	return items
}
