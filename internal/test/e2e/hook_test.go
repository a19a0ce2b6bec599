package e2e

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"iggybridge/connector"
	"iggybridge/internal/test/testbed"
)

func TestABatchThatIsTooLargeIsSplit(t *testing.T) {
	const backlog = 1500
	s := natsScene(t)
	for i := range backlog {
		s.sim.CreateStream(fmt.Sprint("s", i))
	}
	hook := s.hook("hook", testbed.Env{"FORMAT": "batch", "START": "current"})
	hook.judgeBy(func(body []byte) (int, string) {
		if len(body) > 20<<10 {
			return http.StatusRequestEntityTooLarge, ""
		}
		return 0, ""
	})
	s.running = s.start(nil)
	testbed.Eventually(t, "the whole state", func() bool {
		return bytes.Contains(bytes.Join(hook.received(), nil), []byte("iggy.entity.synced"))
	})
	if got := strings.Count(hook.text(), "iggy.entity.streams.created"); got < backlog {
		t.Errorf("%d streams arrived", got)
	}
	if failures := s.running.awaitRoute("hook", "to be ready", routeIsReady).Errors[connector.CauseSink]; failures > 0 {
		t.Errorf("%d failures were counted", failures)
	}
}

func TestAnEventThatIsAlwaysRefusedIsOneLastingProblem(t *testing.T) {
	for _, format := range []string{"cloudevents", "batch"} {
		t.Run(format, func(t *testing.T) {
			s := natsScene(t)
			s.sim.CreateStream(strings.Repeat("fine", 60))
			s.sim.PadStream(s.sim.CreateStream("poison"), 4<<10) // so that a smaller offer leaves it out
			hook := s.hook("hook", testbed.Env{"FORMAT": format, "START": "current", "GROUPS": "streams"})
			s.sim.CreateStream("later")
			hook.judgeBy(func(body []byte) (int, string) {
				if bytes.Contains(body, []byte("poison")) {
					return http.StatusBadRequest, ""
				}
				return 0, ""
			})
			s.env["BRIDGE_LEASE"] = "1m"
			s.running = s.start(nil)
			held := s.running.awaitRoute("hook", "to fail again", func(status connector.Status) bool { return status.Errors[connector.CauseSink] >= 3 })
			if strings.Contains(s.running.Stderr(), `"recovered"`) {
				t.Error("it said that it had recovered")
			}
			testbed.MustHold(t, held.Problem, `subject "streams/1"`, "HTTP 400", "iggybridge skip hook")
			if got := strings.Count(hook.text(), "iggy.entity.streams.created"); got != 1 {
				t.Errorf("%d events arrived: want the first, once", got)
			}
		})
	}
}

// replaceFile is atomic, as the update of a mounted secret is.
func replaceFile(t *testing.T, path, text string) {
	if err := os.WriteFile(path+".new", []byte(text), 0o600); err != nil {
		t.Error(err)
	}
	if err := os.Rename(path+".new", path); err != nil {
		t.Error(err)
	}
}

func serveReceiver(t *testing.T) (*receiver, string) {
	r := new(receiver)
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	return r, server.URL + "/hunter2"
}

func TestAReplacedURLIsUsed(t *testing.T) {
	s := natsScene(t)
	first, firstURL := serveReceiver(t)
	second, secondURL := serveReceiver(t)
	third, thirdURL := serveReceiver(t)
	file := testbed.WriteFile(t, t.TempDir(), "url", firstURL)
	s.withRoute(s.broker, "hook", testbed.Env{"TO_FILE": file})
	s.openFor("hook")
	s.sim.CreateStream("one")
	first.await(t, `"one"`)

	replaceFile(t, file, secondURL) // while the old one still acknowledges
	s.sim.CreateStream("two")
	second.await(t, `"two"`)

	second.judgeBy(func([]byte) (int, string) {
		replaceFile(t, file, thirdURL)
		return http.StatusGone, ""
	})
	s.sim.CreateStream("three")
	third.await(t, `"three"`)
	s.running.wantNoSecret()
}

func TestAURLThatBecomesHTTPSReachesAServerWithHTTP2(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("SSL_CERT_FILE does not replace the system's authorities here")
	}
	s := natsScene(t)
	pki := testbed.NewPKI(t)
	hook := new(receiver)
	server := httptest.NewUnstartedServer(hook)
	server.TLS = pki.ServerTLS()
	server.TLS.ClientAuth = tls.NoClientCert
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)

	file := testbed.WriteFile(t, t.TempDir(), "url", "http://"+testbed.FreeAddr(t))
	s.withRoute(s.broker, "hook", testbed.Env{"TO_FILE": file})
	s.env["SSL_CERT_FILE"] = pki.CAFile
	s.openFor("hook")
	replaceFile(t, file, server.URL)
	s.sim.CreateStream("orders")
	hook.await(t, `"orders"`)
}

func secretOf(bytes int) string {
	return "whsec_" + base64.StdEncoding.EncodeToString([]byte(strings.Repeat("k", bytes)))
}

func TestAShortSigningSecretIsABadSetting(t *testing.T) {
	s := natsScene(t)
	s.hook("hook", nil)
	for _, size := range []int{1, 23} {
		said := testbed.Finish(t, 2, s.env.With(testbed.Env{"BRIDGE_ROUTE_HOOK_SECRET": secretOf(size)}), "check")
		testbed.MustHold(t, said, "BRIDGE_ROUTE_HOOK_SECRET", "24 bytes")
	}
	testbed.Finish(t, 0, s.env.With(testbed.Env{"BRIDGE_ROUTE_HOOK_SECRET": secretOf(24)}), "check")
}

func TestABodyThatFailsHoldsTheRouteUntilItsFileIsMended(t *testing.T) {
	s := natsScene(t)
	file := testbed.WriteFile(t, t.TempDir(), "body", `{"key": "hunter2", "name": action == "" ? "" : before.name}`)
	hook := s.hook("hook", testbed.Env{"BODY_FILE": file, "HEADERS": "X-Key=hunter2"})
	s.openFor("hook")
	s.sim.CreateStream("orders")
	testbed.MustHold(t, s.awaitHeld("hook", "BRIDGE_ROUTE_HOOK_BODY"), "iggy.entity.streams.created", "iggybridge skip hook")

	hook.judgeBy(func(body []byte) (int, string) { return http.StatusUnprocessableEntity, string(body) })
	replaceFile(t, file, `{"error": "hunter2", "name": names.stream}`)
	s.awaitHeld("hook", "HTTP 422")
	hook.acceptAll()
	hook.await(t, "orders")
	s.running.wantNoSecret()
}

func TestTheTestCommandSendsOneMarkedEventAndTellsTheAnswer(t *testing.T) {
	s := natsScene(t)
	verifier, err := standardwebhooks.NewWebhook(secretOf(32))
	must(t, err)
	hook := new(receiver)
	signedOnly := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if verifier.Verify(body, r.Header) != nil || r.Header.Get("X-Key") != "hunter2, too" {
			http.Error(w, r.URL.Path, http.StatusUnauthorized)
			return
		}
		hook.add(body)
	}
	s.withRouteTo(http.HandlerFunc(signedOnly), s.broker, "hook", testbed.Env{
		"SECRET": secretOf(32), "HEADERS": "X-Key=hunter2%2C too", "WHERE": `group == "users"`,
		"BODY": `'{"tag": "a #1", ?"test": event.data.?test}'`, // with the quotes that an env file leaves
	})
	s.withRoute(s.broker, "printed", testbed.Env{"TO": "stdout"})
	env := s.env.With(testbed.Env{"BRIDGE_IGGY_URL": "", "BRIDGE_NATS_URL": "nats://" + testbed.FreeAddr(t)})

	taken := testbed.Finish(t, 0, env, "test", "hook")
	refused := testbed.Finish(t, 1, env.With(testbed.Env{"BRIDGE_ROUTE_HOOK_SECRET": secretOf(33)}), "test", "hook")
	testbed.MustHold(t, taken, "HTTP 200")
	testbed.MustHold(t, refused, "HTTP 401", "BRIDGE_ROUTE_HOOK_SECRET")
	if strings.Contains(taken+refused, "hunter2") {
		t.Errorf("a secret was shown: %s%s", taken, refused)
	}
	if got := string(bytes.Join(hook.received(), nil)); got != `{"tag":"a #1","test":true}` {
		t.Errorf("the receiver got %s", got)
	}
	for _, name := range []string{"printed", "nats", "missing", ""} {
		testbed.Finish(t, 2, env, "test", name)
	}
}
