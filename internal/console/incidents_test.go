package console_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

const feedStream = "IGGY_PROD_METADATA"

// A site is the built bridge between a simulated Iggy and NATS, with a route to a webhook.
type site struct {
	iggy        *iggytest.Server
	nats        *testbed.NATSServer
	env         testbed.Env
	bridge      *testbed.Process
	hookRefuses atomic.Bool
}

func newSite(t *testing.T, lease string) *site {
	s := &site{nats: testbed.NATS(t)}
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if s.hookRefuses.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(hook.Close)
	s.iggy, s.env = testbed.Iggy(t, iggytest.Options{})
	s.env = s.env.With(testbed.Env{
		"BRIDGE_CLUSTER": "prod", "BRIDGE_INSTANCE": "first", "BRIDGE_LEASE": lease, "BRIDGE_VIEW_TOKEN": viewToken,
		"BRIDGE_SINKS": "nats", "BRIDGE_NATS_URL": s.nats.URL(), "BRIDGE_ROUTES": "alerts", "BRIDGE_ROUTE_ALERTS_TO": hook.URL,
	})
	s.bridge = testbed.StartReady(t, s.env)
	return s
}

func (b tab) open(address string) {
	b.t.Helper()
	b.do(chromedp.Navigate(address))
}

func (b tab) signIn(address string) {
	b.t.Helper()
	b.open(address)
	b.await(`document.activeElement.name == "token"`)
	b.do(chromedp.KeyEvent(viewToken + kb.Enter))
	b.awaitText("Sign out")
}

const (
	warning = `(alert => alert.checkVisibility() ? alert.innerText : "")(document.querySelector("#warning[role=alert]"))`
	rows    = `document.getElementById("sinks").innerText`
	button  = `document.getElementById("live").innerText`
	isCalm  = warning + ` == "" && !/Stale|Behind/.test(document.title)`
	isStale = `/has not answered since \d/.test(` + warning + `) && /^Stale since .* prod /.test(document.title)`
)

func TestInChromiumEachIncidentShows(t *testing.T) {
	b := newTab(t)
	t.Parallel()
	s := newSite(t, "3s")
	ui := "http://" + s.bridge.Addr() + "/ui/"
	s.iggy.CreateStream("shop")
	b.emulate("light", 1280)
	b.signIn(ui)

	b.step("the bridge is stopped and continued", func(b tab) {
		b.awaitText("The feed begins on")
		b.await(`pulseInterval + pulseTimeout < 10_000`) // the promised bound, which a loaded machine cannot time
		s.bridge.Pause()
		b.await(isStale + ` && /Stale/.test(` + rows + `) && !/Ready/.test(` + rows + `)`)
		b.keepScreenshot("stale")
		s.bridge.Resume()
		b.await(isCalm + ` && !/Stale|Not ready/.test(` + rows + `)`)
	})

	b.step("history is lost while the overview is open", func(b tab) {
		b.awaitText("Gaps\n0")
		node := s.iggy.Node(0)
		node.SetDown(true)
		s.iggy.CreateStream("unseen")
		node.SetCapacity(1, 1)
		s.iggy.CreateStream("seen")
		node.SetCapacity(1000, 1000)
		node.SetDown(false)
		b.await(`/Gaps\n[1-9]/.test(document.body.innerText)`)
		b.awaitText("See what differs")
	})

	b.step("a webhook refuses", func(b tab) {
		s.hookRefuses.Store(true)
		s.iggy.CreateStream("refused")
		b.await(`/alerts.*503/s.test(` + rows + `)`)
		b.keepScreenshot("webhook")
		s.hookRefuses.Store(false)
		b.await(`!/503/.test(` + rows + `)`)
	})

	b.step("Iggy is away", func(b tab) {
		b.open(ui + "timeline?q=meanwhile")
		b.await(button + ` == "Live"`)
		s.iggy.Node(0).SetDown(true)
		s.iggy.CreateStream("meanwhile")
		b.await(button + ` == "Behind" && /may lack the changes after \d/.test(` + warning + `) && document.title.startsWith("Behind")`)
		b.awaitText("its last sign of life")
		b.keepScreenshot("behind")
		s.iggy.Node(0).SetDown(false)
		b.awaitText(`created stream "meanwhile"`)
		b.await(isCalm + " && " + button + ` == "Live"`)
	})

	b.step("the broker is killed", func(b tab) {
		s.nats.Kill(0)
		b.await(button + ` == "Behind" && /cannot be read from the broker/.test(` + warning + `)`)
		b.awaitText(`created stream "meanwhile"`)
		s.iggy.CreateStream("meanwhile too")
		s.nats.Start(0)
		b.awaitText(`created stream "meanwhile too"`)
		b.await(isCalm)
	})

	b.step("the broker loses the whole feed", func(b tab) {
		b.open(ui)
		b.awaitText("See what differs")
		if err := s.nats.JetStream().DeleteStream(b.t.Context(), feedStream); err != nil {
			b.t.Fatal(err)
		}
		b.awaitText("because the feed holds no older snapshot")
		b.awaitText("The feed begins on")
		b.keepScreenshot("lost-feed")
	})
}

func TestInChromiumAStandbyBehindAProxyTakesOver(t *testing.T) {
	b := newTab(t)
	t.Parallel()
	s := newSite(t, "10s") // so that the standby does not take over from a holder that is only starved
	standby := testbed.StartReady(t, s.env.With(testbed.Env{"BRIDGE_INSTANCE": "second"}))
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: standby.Addr()})
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) {
		http.Error(w, `{"message":"no healthy upstream"}`, http.StatusServiceUnavailable) // as many gateways answer
	}
	proxy := httptest.NewServer(http.StripPrefix("/tools/iggy", forward))
	t.Cleanup(proxy.Close)
	staging := testbed.StartReady(t, s.env.With(testbed.Env{"BRIDGE_CLUSTER": "staging", "BRIDGE_VIEW_TOKEN": viewToken + "-too"}))
	prodUI, stagingUI := proxy.URL+"/tools/iggy/ui", "http://"+staging.Addr()+"/"

	b.step("two consoles on one host keep their sessions", func(b tab) {
		b.signIn(prodUI)
		b.open(stagingUI)
		b.await(`document.activeElement.name == "token" && document.title.includes("staging")`)
		b.do(chromedp.KeyEvent(viewToken + "-too" + kb.Enter))
		b.awaitText("Sign out")
		b.open(prodUI + "/no/such/page")
		b.tabTo("a")
		b.do(chromedp.KeyEvent(kb.Enter))
		b.awaitText("standby for first")
		b.await(`location.pathname == "/tools/iggy/ui/" && document.title.includes("Overview · prod")`)
	})

	b.step("a phone shows the cluster's whole name, beside a long zone", func(b tab) {
		b.moveTo("America/North_Dakota/New_Salem")
		b.emulate("light", 360)
		b.open(prodUI)
		b.awaitText("New_Salem")
		b.await(`(name => name.scrollWidth <= name.clientWidth)(document.querySelector(".cluster"))`)
	})

	b.step("the holder dies", func(b tab) {
		s.bridge.Kill()
		s.iggy.CreateStream("afterwards")
		b.await(`/active/.test(` + rows + `) && !/standby|Not ready/.test(` + rows + `) && ` + isCalm)
		b.awaitText("Resource changes\n1")
	})

	b.step("the standby dies too", func(b tab) {
		standby.Kill()
		b.await(isStale)
	})
}

func TestInChromiumATimelineFollowsKafkaThroughARestart(t *testing.T) {
	b := newTab(t)
	t.Parallel()
	kafka := testbed.OwnKafka(t)
	iggy, env := testbed.Iggy(t, iggytest.Options{})
	bridge := testbed.StartReady(t, env.With(testbed.Env{
		"BRIDGE_LEASE": "3s", "BRIDGE_VIEW_TOKEN": viewToken,
		"BRIDGE_SINKS": "kafka", "BRIDGE_KAFKA_BROKERS": strings.Join(kafka.Brokers(), ","),
	}))
	ui := "http://" + bridge.Addr() + "/ui/"
	b.signIn(ui + "timeline")
	iggy.CreateStream("before")
	b.awaitText(`created stream "before"`)

	kafka.Kill(0)
	b.await(button + ` == "Behind" && /cannot be read from the broker/.test(` + warning + `)`)
	iggy.CreateStream("meanwhile")
	kafka.Start(0)
	b.awaitText(`created stream "meanwhile"`)
	b.await(isCalm + " && " + button + ` == "Live"`)

	b.open(ui + "timeline?user=nobody")
	b.awaitText("Nothing has that name")
	b.await(`!document.getElementById("live").checkVisibility()`)
}
