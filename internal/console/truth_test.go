package console_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"iggybridge/connector/feed"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/feedtest"
	"iggybridge/internal/test/memfeed"
)

func exactly(t time.Time) string { return url.QueryEscape(t.Format(time.RFC3339Nano)) }

func TestALaterTimeIsShownAsOfTheLastSignOfLife(t *testing.T) {
	r := newRig(t)
	r.Iggy.CreateStream("shop")
	r.publish()
	later := exactly(time.Now().Add(time.Hour))
	for _, page := range []string{"browse?at=", "access?at=", "timeline?until=", "compare?since=now&until=", "access?since=1h&until="} {
		r.expect("/ui/"+page+later, ok, "its last sign of life")
	}
	r.expect("/ui/browse?at="+later, ok, "the feed's last sign of life")
	r.expect("/ui/timeline?since="+later, ok, "cannot speak for all of that time", "!No change matches")
	r.expect("/ui/timeline?stream=Shop", ok, `the nearest names are "shop"`, "!No change matches")
}

func TestAFeedThatHasLostItsStartShowsAGap(t *testing.T) {
	r := newRig(t)
	r.Iggy.CreateStream("forgotten")
	r.publish()
	forgotten := int64(r.published)
	r.Rebuild()
	r.publish()
	r.feed.Expire(forgotten)
	r.expect("/ui/activity", ok, "Gaps1", "holds no older snapshot", "The feed begins on")
	r.expect("/ui/timeline?since=1h", ok, "holds no older snapshot", "!No change matches")
	r.expect("/ui/timeline", ok, "where its exact history begins")
}

func TestALinkOpensTheSameMomentInAnotherZone(t *testing.T) {
	r := newRig(t)
	r.zone = "Asia/Kolkata"
	for typed, want := range map[string]string{
		"timeline?since=2020-06-01&until=2020-06-01": "timeline?since=2020-06-01T00:00:00+05:30&until=2020-06-01T23:59:59+05:30",
		"browse?at=2020-06-01":                       "browse?at=2020-06-01T00:00:00.000+05:30",
		"browse?rest=op%3D1&at=2020-06-01+14:00":     "browse?at=2020-06-01T14:00:59+05:30",
		"browse?rest=op%3D1&at=&q=a":                 "browse?op=1&q=a",
		"browse?at=2020-06-01T14:00:00Z":             "",
		"browse?at=tuesday":                          "",
	} {
		if got, _ := url.QueryUnescape(r.get("/ui/" + typed).header.Get("Location")); got != want {
			t.Errorf("%s leads to %q, want %q", typed, got, want)
		}
	}
	fixed := r.get("/ui/compare?since=2h").header.Get("Location")
	r.zone = "America/New_York"
	if again := r.get("/ui/" + fixed); !strings.Contains(fixed, "%2B05%3A30") || again.code == http.StatusSeeOther {
		t.Errorf("2h became %q, which is answered with %d", fixed, again.code)
	}
	r.expect("/ui/browse?at=2020-11-01+01:30", http.StatusBadRequest, "At is wrong") // the clocks went back
}

func TestEveryTimeOfAnEntryCanBeTypedBack(t *testing.T) {
	r := newRig(t)
	r.zone = "Pacific/Chatham"
	r.Iggy.CreateStream("shop")
	r.publish()
	times := regexp.MustCompile(`<time datetime="([^"]*)">([^<]*)`).FindStringSubmatch(r.expect("/ui/timeline", ok, "Times in Pacific/Chatham").body)
	for _, shown := range times[1:] {
		typed := url.QueryEscape(html.UnescapeString(shown))
		r.expect("/ui/timeline?since="+typed+"&until="+typed, ok, `created stream "shop"`)
		r.expect("/ui/browse?stream=shop&at="+typed, ok)
	}
}

func TestTheUserFilterFollowsARename(t *testing.T) {
	r := newRig(t)
	ann := r.Iggy.CreateUser("ann")
	r.Iggy.As(ann).CreateStream("before")
	r.Iggy.RenameUser(ann, "anna")
	r.Iggy.As(ann).CreateStream("after")
	r.Iggy.CreateStream("unrelated")
	r.publish()
	for _, query := range []string{"user=ann", "user=anna", "actor=ann"} {
		r.expect("/ui/timeline?"+query, ok, `stream "before"`, `stream "after"`, "stands for", "!unrelated")
	}
}

func TestAWideGrantIsFoundAndShownByEveryName(t *testing.T) {
	r := newRig(t)
	var grants []iggytest.Permission
	for i := range 9 {
		grants = append(grants, iggytest.OnStream(r.Iggy.CreateStream(fmt.Sprint("region-", i)), "read_stream"))
	}
	r.Iggy.Grant(r.Iggy.CreateUser("ann"), grants...)
	r.publish()
	for i := range grants {
		r.expect(fmt.Sprint("/ui/timeline?group=users&q=region-", i), ok, fmt.Sprintf(`stream "region-%d"read_stream`, i), "!permissions.streams")
	}
}

func TestResourcesComeBeforeJoinsAndLeaves(t *testing.T) {
	r := newRig(t)
	shop := r.Iggy.CreateStream("shop")
	orders := r.Iggy.CreateTopic(shop, "orders", 1)
	billing := r.Iggy.CreateConsumerGroup(shop, orders, "billing")
	r.Iggy.Grant(r.Iggy.CreateUser("ann"), iggytest.OnStream(shop, "read_stream"))
	session := r.Iggy.OpenSession()
	for range 30 {
		session.Join(shop, orders, billing)
		session.Leave(shop, orders, billing)
	}
	r.publish()
	r.expect("/ui/timeline", ok, "granted", "!joined")
	stream := r.expect("/ui/browse?stream=shop", ok)
	r.expect(stream.link("Open in the timeline")+"&brief=1", ok, "granted", "!joined")
	r.expect(stream.link("Joins and leaves"), ok, "joined", "!granted")
}

func TestABarListsAsManyChangesAsItCounts(t *testing.T) {
	r := newRig(t)
	r.Iggy.Churn(150)
	r.lose()
	r.Iggy.Churn(50)
	r.publish()
	counts := regexp.MustCompile(`<td><a href="([^"]*)">(\d+)</a>`).FindAllStringSubmatch(r.expect("/ui/activity", ok).body, -1)
	if len(counts) < 2 {
		t.Fatalf("the chart has the counts %q", counts)
	}
	for _, count := range counts {
		listed := 0
		for at := "/ui/" + html.UnescapeString(count[1]); at != ""; {
			page := r.expect(at, ok)
			listed += strings.Count(page.body, "<dt>Known from")
			at = page.link("Older")
		}
		if strconv.Itoa(listed) != count[2] {
			t.Errorf("%s lists %d changes, and its bar counts %s", count[1], listed, count[2])
		}
	}
}

func TestATopicIsFoundFromTheTopAndAfterItsDeletion(t *testing.T) {
	r := newRig(t)
	shop := r.Iggy.CreateStream("shop")
	r.Iggy.CreateTopic(shop, "refunds", 1)
	r.Iggy.DeleteTopic(shop, r.Iggy.CreateTopic(shop, "refunds-old", 3))
	r.Iggy.RenameStream(shop, "store")
	r.publish()
	found := r.expect("/ui/browse?q=REFUND", ok, "until it was deleted at")
	r.expect(found.link("refunds<"), ok, "Topic refunds")
	r.expect(found.link("refunds-old"), ok, "Partitions3")
	missing := r.expect("/ui/browse?stream=store&topic=refunds-old", http.StatusNotFound, "until it was deleted at")
	r.expect(missing.link("refunds-old"), ok, "Partitions3")
	r.expect("/ui/browse?topic=refunds", http.StatusBadRequest, "Stream is required with a topic")
}

func TestAReviewersPagesAndFilesSayWhatTheCommandsSay(t *testing.T) {
	r := newRig(t)
	began := exactly(time.Now())
	shop := r.Iggy.CreateStream("shop")
	ann := r.Iggy.CreateUser("ann")
	r.Iggy.Grant(ann, iggytest.OnStream(shop, "poll_messages"))
	r.publish()
	granted := exactly(time.Now())
	r.Iggy.Revoke(ann, iggytest.OnStream(shop, "poll_messages"))
	inside := r.lose()

	r.expect("/ui/access?user=ann", ok, "That user had no access")
	r.expect("/ui/access?user=ann&since="+began, ok, "streams.0.poll_messages", "granted by iggy", "Iggy no longer held them", "!global.")
	r.expect("/ui/compare?since="+began, ok, `stream "shop"`, `stream "unseen"`, "!poll_messages")
	r.expect(r.expect("/ui/activity", ok).link("See what differs"), ok, "Differences 1", `"unseen"`)
	for _, refused := range []string{"compare?since=" + inside, "compare?since=" + began + "&until=" + inside, "access?at=" + inside} {
		r.expect(r.expect("/ui/"+refused, http.StatusUnprocessableEntity, "inside a loss").link("Go to"), ok)
	}
	for page, question := range map[string]string{
		"access?stream=shop&until=" + granted + "&since=" + began: "access?stream=shop&until=" + granted + "&since=" + began,
		"compare?since=" + began:                                  "diff?since=" + began,
		"timeline?user=ann":                                       "log?user=ann&groups=resource",
	} {
		file := r.expect(r.expect("/ui/"+page, ok).link("Download CSV"), ok, "ann")
		if want := r.get("/api/" + question + "&csv").body; file.body != want || !strings.Contains(file.header.Get("Content-Disposition"), `"prod-`) {
			t.Errorf("the file of %s is %v\n%s\nwant\n%s", page, file.header, file.body, want)
		}
	}
}

func TestAnUntrustedEventIsNotBlamedOnTheBroker(t *testing.T) {
	r := newRig(t)
	r.Iggy.CreateStream("forged")
	r.publish()
	events := feedtest.Signed(t, "ours", r.Events()...)
	events[len(events)-1] = r.Events()[len(events)-1]
	r.serve(feed.Strict(memfeed.Of(events...), feedtest.Trusting(t, "ours")))

	const refused = http.StatusUnprocessableEntity
	for _, page := range []string{"activity", "timeline", "browse", "access", "compare?since=" + exactly(time.Now())} {
		r.expect("/ui/"+page, refused, "An event cannot be trusted", "iggybridge verify", "!Check the broker", "!Try again", "!forged")
	}
	for _, question := range []string{"log", "show", "access"} {
		r.expect("/api/"+question, refused, "cannot be trusted", "BRIDGE_TRUSTED_KEYS_FILE", "!Check the broker")
	}
}

func TestATimelinesFileIsWhatItListsOrIsNamedForWhatItLacks(t *testing.T) {
	r := newRig(t)
	r.Iggy.Grant(r.Iggy.CreateUser("ann"), iggytest.OnStream(r.Iggy.CreateStream("shop"), "read_stream"))
	r.Iggy.CreateStream("logs")
	r.publish()

	for _, search := range []string{"q=shop", "subject=streams/0", "cause=record", "stream=shop&group=users"} {
		page := r.expect("/ui/timeline?user=iggy&"+search, ok, "granted", "!Download CSV")
		wider := r.expect(page.link("the timeline without them"), ok, `created user "ann"`)
		if file := wider.link("Download CSV<"); !strings.Contains(file, "user=iggy") {
			t.Errorf("%s leads to the file %q", search, file)
		}
	}

	page := r.expect("/ui/timeline?stream=shop", ok, "granted")
	file := r.expect(page.link("Download CSV without grants"), ok, "shop", "!logs")
	if name := file.header.Get("Content-Disposition"); !strings.Contains(name, "prod-log-without-grants.csv") {
		t.Errorf("the file is named by %q", name)
	}
}

func TestTheTimelineChoosesStreamsAsTheCommandDoes(t *testing.T) {
	r := newRig(t)
	r.Iggy.CreateStream("logs")
	r.Iggy.CreateStream("other")
	r.Iggy.RenameStream(r.Iggy.CreateStream("shop"), "store")
	r.publish()
	r.expect("/ui/timeline?stream=shop", ok, `renamed stream "shop" to "store"`)
	r.expect("/ui/timeline?stream=logs,+shop+", ok, `created stream "logs"`, `created stream "shop"`, `!"other"`)
	r.expect("/ui/timeline?stream=logs,shoe", ok, `created stream "logs"`, `no stream "shoe"`)
}

func TestTheChartCountsNothingFromBeforeItsPeriod(t *testing.T) {
	r := newRig(t)
	r.Iggy.CreateStream("before")
	r.publish()
	since := exactly(time.Now())
	r.Iggy.CreateStream("within")
	r.publish()
	chart := r.expect("/ui/activity?since="+since, ok, "Resource changes1")
	r.expect(chart.link("1</a>"), ok, `"within"`, `!"before"`)
}

func TestALinkToAnEntryThatHasExpiredSaysSo(t *testing.T) {
	r := newRig(t)
	r.Iggy.CreateStream("shop")
	r.publish()
	own := r.get("/ui/timeline").link("Link to this entry")
	r.expect(own, ok, "!no longer holds")
	expired := int64(r.published)
	r.Rebuild()
	r.publish()
	r.feed.Expire(expired)
	r.expect(own, ok, "no longer holds the entry")
}
