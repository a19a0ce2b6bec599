package console_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"iggybridge/connector/iggy/iggytest"
)

const (
	markupName = `"><img src=x id=injected onerror=alert(1)><script>alert(2)</script>`
	brokenName = "a\nb\u202e&amp;{{.}}'%00"
)

func TestInChromiumThePagesWorkByKeyboardAndOnAPhone(t *testing.T) {
	b := newTab(t)
	r := newRig(t)
	began := time.Now().Format(time.RFC3339Nano)
	stream := r.Iggy.CreateStream(markupName)
	topic := r.Iggy.CreateTopic(stream, brokenName, 1)
	r.Iggy.SetTopicOptions(stream, topic, iggytest.Option{Name: markupName, Value: markupName})
	r.Iggy.CreateConsumerGroup(stream, topic, "javascript:alert(3)")
	r.Iggy.CreateTopic(stream, strings.Repeat("W", 255), 1)
	r.Iggy.As(r.Iggy.As(iggytest.Root).CreateUser(markupName, iggytest.OnTopic(stream, topic, "read_topic"))).CreateToken(markupName, time.Time{})
	inside := r.lose()
	r.Iggy.RenameStream(r.Iggy.CreateStream("old"), "new")
	r.publish()
	b.moveTo("Asia/Kolkata")
	step := b.step

	step("a shared link opens after signing in by keyboard", func(b tab) {
		b.do(chromedp.Navigate(r.url + "/ui/timeline?group=streams"))
		b.await(`document.activeElement.name == "token"`)
		b.do(chromedp.KeyEvent(viewToken + kb.Enter))
		b.awaitText(`renamed stream "old" to "new"`)
		b.await(`/^Times in Asia.(Kolkata|Calcutta)/.test(document.querySelector(".zone").innerText) && document.title == "Timeline · prod · iggybridge"`)
		b.await(`location.search == "?group=streams" && document.cookie.split("=")[0] == "iggybridge_zone" && !document.cookie.includes(";")`)
	})

	step("an entry opens by keyboard, and stays so while others arrive", func(b tab) {
		b.tabTo("summary")
		b.do(chromedp.KeyEvent(kb.Enter))
		b.await(`document.querySelector("[open] del")?.innerText == '"old"'`)
		r.Iggy.CreateStream("just now")
		r.publish()
		b.awaitText(`created stream "just now"`)
		b.await(`document.activeElement.matches("li:nth-child(2) [open] > summary")`)
	})

	step("more than a page of changes leaves it where it is", func(b tab) {
		const top = "document.activeElement.getBoundingClientRect().top"
		before := b.value(top)
		for i := range 60 {
			r.Iggy.CreateStream(fmt.Sprint("burst-", i))
		}
		r.publish()
		b.awaitText(`"burst-59"`)
		b.awaitText("came between these")
		b.await(`document.activeElement.matches("[open] > summary") && Math.abs(` + top + " - " + before + ") < 2")
	})

	step("selected text outlasts the overview's updates", func(b tab) {
		b.do(chromedp.Navigate(r.url + "/ui/"))
		b.awaitText("See what differs")
		b.value(`getSelection().selectAllChildren(document.querySelector("#sinks .wrong"))`)
		asOf := b.value(`document.querySelector("#sinks header").innerText`)
		b.await(fmt.Sprintf(`document.querySelector("#sinks header").innerText != %q`, asOf))
		b.await(`getSelection() == "the webhook answered 500 <b>"`)
	})

	step("a gap is a few keys away, and opens on what differs", func(b tab) {
		b.do(chromedp.Navigate(r.url + "/ui/"))
		b.awaitText("See what differs")
		b.tabTo(".notice a")
		b.do(chromedp.KeyEvent(kb.Enter))
		b.awaitText("Differences 1")
		b.awaitText(`"unseen"`)
	})

	step("a review is asked for by keyboard, and its link has a fixed time", func(b tab) {
		b.do(chromedp.Navigate(r.url + "/ui/access"))
		b.tabTo("[name=user]")
		b.do(chromedp.KeyEvent("iggy"))
		b.tabTo("[name=since]")
		b.do(chromedp.KeyEvent("2h" + kb.Enter))
		b.awaitText("to the end")
		b.await(`new URLSearchParams(location.search).get("since").endsWith("+05:30")`)
	})

	topicPage := "/ui/browse?" + url.Values{"stream": {markupName}, "topic": {brokenName}}.Encode()
	step("a form keeps a name with a line break", func(b tab) {
		b.do(chromedp.Navigate(r.url + topicPage))
		b.tabTo("[name=at]")
		b.do(chromedp.KeyEvent(time.Now().UTC().Format(time.RFC3339Nano) + kb.Enter))
		b.await(`new URLSearchParams(location.search).has("at")`) // the page with the form has the same texts
		b.awaitText("As it was on")
		b.awaitText(`Topic a\nb\u202e&amp;{{.}}'%00`)
	})

	step("names stay text, and every page fits", func(b tab) {
		backgrounds := map[string]bool{}
		for _, p := range []struct{ name, path, text string }{
			{"overview", "/ui/", "Iggy no longer held them"},
			{"timeline", "/ui/timeline?q=" + url.QueryEscape("<img") + "&user=" + url.QueryEscape(markupName), "<script>alert(2)</script>"},
			{"server", "/ui/browse", markupName},
			{"stream", "/ui/browse?stream=" + url.QueryEscape(markupName), "created stream"},
			{"topic", topicPage, "javascript:alert(3)"},
			{"user", "/ui/browse?user=" + url.QueryEscape(markupName), "created token"},
			{"search", "/ui/browse?q=old", "renamed to"},
			{"access", "/ui/access", markupName},
			{"period", "/ui/access?since=1h&user=" + url.QueryEscape(markupName), "Iggy no longer held them"},
			{"compare", "/ui/compare?since=" + url.QueryEscape(began), markupName},
			{"unknown", "/ui/browse?user=" + url.QueryEscape(markupName+"!"), markupName},
			{"refused", "/ui/browse?at=" + inside, "inside a loss"},
		} {
			b.do(chromedp.Navigate(r.url + p.path))
			b.awaitText(p.text)
			b.await(`!document.querySelector("[aria-busy]")`)
			b.value(`document.querySelectorAll("details").forEach(entry => entry.open = true)`)
			if found := b.value(`document.querySelectorAll("#injected, body script, [href^=javascript]").length`); found != "0" {
				b.t.Errorf("%s: names became %s elements", p.name, found)
			}
			for scheme, width := range map[string]int64{"light": 1280, "dark": 360} {
				b.emulate(scheme, width)
				backgrounds[b.value(`getComputedStyle(document.body).backgroundColor`)] = true
				if cut := b.value(`[...document.querySelectorAll("body *")].find(e => e.getBoundingClientRect().right > document.documentElement.clientWidth + 1)?.outerHTML ?? ""`); cut != "" {
					b.t.Errorf("%s is wider than %d pixels, at %.200s", p.name, width, cut)
				}
				b.keepScreenshot(p.name + "-" + scheme)
			}
		}
		if len(backgrounds) != 2 {
			b.t.Errorf("light and dark have the backgrounds %v", backgrounds)
		}
	})

	step("signing out ends the session", func(b tab) {
		b.do(chromedp.Navigate(r.url + "/ui/"))
		b.tabTo(".bar button")
		b.do(chromedp.KeyEvent(kb.Enter))
		b.awaitText("View token")
	})
}
