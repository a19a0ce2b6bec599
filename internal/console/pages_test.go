package console_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"iggybridge/connector/iggy/iggytest"
)

const ok = http.StatusOK

func TestTheOverviewShowsEachSinkWhateverTheFeedDoes(t *testing.T) {
	r := newRig(t)
	r.expect("/ui/activity", ok, "The feed holds no change", "The feed begins on")
	r.Iggy.CreateStream("shop")
	r.lose()
	r.expect("/ui/activity", ok, "Resource changes2", "Snapshots2", "Gaps1", "Iggy no longer held them")
	r.feed.Fail(errors.New("the broker is down"))
	r.expect("/ui/", ok, "Not ready", "standby for two", "5 min", "the webhook answered 500 <b>")
	r.expect("/ui/activity", http.StatusBadGateway, "The broker is down", "Try again")
}

func TestOptionsAreShownInTheirUnits(t *testing.T) {
	r := newRig(t)
	shop := r.Iggy.CreateStream("shop")
	orders := r.Iggy.CreateTopic(shop, "orders", 2)
	r.Iggy.SetTopicOptions(shop, orders, iggytest.Option{Name: "message_expiry", Value: "604800000000"})
	r.publish()
	r.expect("/ui/browse?stream=shop&topic=orders", ok, "7 days", "unlimited", "1 GiB", "!604800000000")
	r.expect("/ui/timeline", ok, "from never to 7 days", "1 GiB (default)", "!604800000000", "!uint64")
}

func TestTheTimelineIsFiltered(t *testing.T) {
	r := newRig(t)
	r.expect("/ui/timeline", ok, "Nothing to list", "its last sign of life")
	ann := r.Iggy.CreateUser("ann")
	shop := r.Iggy.As(ann).CreateStream("shop")
	r.Iggy.As(ann).CreateTopic(shop, "orders", 2)
	r.Iggy.CreateTopic(r.Iggy.CreateStream("logs"), "errors", 1)
	r.publish()
	midway := url.QueryEscape(time.Now().Format(time.RFC3339Nano))
	r.Iggy.Grant(ann, iggytest.OnStream(shop, "read_stream"))
	r.Iggy.DeleteStream(shop)
	r.publish()

	r.expect("/ui/timeline", ok, `deleted stream "shop"`, "!along with")
	r.expect("/ui/timeline?q=ORDERS+deleted", ok, `deleted topic "orders"`, "!created topic")
	r.expect("/ui/timeline?user=ann", ok, `"ann" created stream`, "granted read_stream", "!errors")
	r.expect("/ui/timeline?stream=sh*", ok, `created topic "orders"`, "granted read_stream", "!errors", "!created user")
	r.expect("/ui/timeline?subject=streams/0", ok, `created topic "orders"`, "granted read_stream", "!errors")
	r.expect("/ui/timeline?group=users", ok, "created user", "!created stream")
	r.expect("/ui/timeline?since="+midway, ok, "granted", "!created stream")
	r.expect("/ui/timeline?until="+midway, ok, "created stream", "!granted")
	r.expect("/ui/timeline?q=zebra", ok, "No change matches up to that sign")
	r.expect("/ui/timeline?since=tuesday", http.StatusBadRequest, "duration back such as 2h")
	if to := r.get("/ui/timeline?rest=subject%3Dusers%252F1&q=a&since=").header.Get("Location"); to != "timeline?q=a&subject=users%2F1" {
		t.Errorf("a form leads to %q", to)
	}
}

func TestAnEntryMarksWhatDiffersAndHasItsOwnAddress(t *testing.T) {
	r := newRig(t)
	r.Iggy.RenameStream(r.Iggy.CreateStream("old"), "new")
	r.publish()
	own := r.get("/ui/timeline").link("Link to this entry")
	r.Iggy.CreateStream("later")
	r.publish()
	body := r.expect(own, ok, "!later").body
	_, opened, _ := strings.Cut(body, `"is-updated" open>`)
	opened, _, _ = strings.Cut(opened, "</details>")
	if strings.Count(opened, "<ins>") != 1 || !strings.Contains(opened, "<del>&#34;old&#34;</del></td><td><ins>&#34;new&#34;</ins>") {
		t.Errorf("the entry is %s", opened)
	}
}

func TestLongListsArePagedWithNothingLeftOut(t *testing.T) {
	r := newRig(t)
	for i := range 120 {
		r.Iggy.CreateStream(fmt.Sprintf("s-%03d", i))
		if i == 60 {
			r.Rebuild()
		}
	}
	r.publish()
	for path, next := range map[string]string{"/ui/timeline": "Older", "/ui/browse": "Next"} {
		var pages []string
		for at := path; at != ""; {
			a := r.expect(at, ok)
			pages, at = append(pages, a.text()), a.link(next)
		}
		for i := range 120 {
			name, holding := fmt.Sprintf("s-%03d", i), 0
			for _, page := range pages {
				holding += min(strings.Count(page, name), 1)
			}
			if holding != 1 || len(pages) != 3 {
				t.Fatalf("%s has %d pages, of which %d hold %s", path, len(pages), holding, name)
			}
		}
	}
}

func TestBrowsingStaysAtItsMoment(t *testing.T) {
	r := newRig(t)
	shop := r.Iggy.CreateStream("shop")
	orders := r.Iggy.CreateTopic(shop, "orders", 2)
	ann := r.Iggy.As(iggytest.Root).CreateUser("ann", iggytest.OnTopic(shop, orders, "poll_messages"))
	session := r.Iggy.As(ann).OpenSession()
	session.Join(shop, orders, r.Iggy.CreateConsumerGroup(shop, orders, "billing"))
	r.publish()
	then := "/ui/browse?at=" + url.QueryEscape(time.Now().Format(time.RFC3339Nano))
	r.Iggy.DeleteStream(shop)
	r.Iggy.CreateStream("ship")
	inside := r.lose()

	stream := r.expect(r.expect(then, ok, "!ship").link("shop"), ok, "ann on topic orders", "streams.0.topics.0.poll_messages")
	topic := r.expect(stream.link("orders"), ok, "Partitions2", "Who had access 2")
	r.expect(topic.link("billing"), ok, session.ClientID(), "0, 1")
	r.expect(topic.link("ann"), ok, `Topic "orders" of stream "shop"`, session.ClientID())
	r.expect(stream.link("Open in the timeline"), ok, `created stream "shop"`, "!deleted")

	// The new stream has the old one's id, but not its history.
	ship := r.expect(r.expect("/ui/browse?stream=shop", http.StatusNotFound, `no stream "shop"`).link("ship"), ok, "There were no topics")
	r.expect(ship.link("Open in the timeline"), ok, `created stream "ship"`, "!shop")
	r.expect(r.expect("/ui/browse?at="+inside, http.StatusUnprocessableEntity, "inside a loss").link("Go to"), ok, "ship", "!unseen")
}
