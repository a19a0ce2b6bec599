package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/internal/test/testbed"
	"iggybridge/internal/test/testkey"
)

var ourKey, nextKey = testkey.Named("ours"), testkey.Named("next")

// sign gives the site's bridges ourKey, and returns its file.
func (s *site) sign() string {
	s.env["BRIDGE_SIGNING_KEY_FILE"] = testkey.File(s.t, ourKey.Private)
	return s.env["BRIDGE_SIGNING_KEY_FILE"]
}

func wantSigned(t *testing.T, events [][]byte, keys ...testkey.Pair) {
	t.Helper()
	for _, event := range events {
		if !slices.ContainsFunc(keys, func(key testkey.Pair) bool { return key.Signed(event) }) {
			t.Fatalf("this is not signed as it should be: %s", event)
		}
	}
}

// signedEvents returns the feed as a reader with ourKey sees it.
func (r *rig) signedEvents() [][]byte {
	return slices.DeleteFunc(r.feed.Values(), func(event []byte) bool { return !ourKey.Signed(event) })
}

func holds(events [][]byte, text string) bool {
	return slices.ContainsFunc(events, func(event []byte) bool { return bytes.Contains(event, []byte(text)) })
}

// awaitSignedName waits until a signed change has given something this name.
func (r *rig) awaitSignedName(name string) {
	r.t.Helper()
	isIt := func(event []byte) bool {
		return bytes.Contains(event, []byte(`"name":"`+name+`"`)) && strings.Contains(open(event).Type, ".change.") && ourKey.Signed(event)
	}
	testbed.Eventually(r.t, "a signed change to hold the name "+name, func() bool { return slices.ContainsFunc(r.feed.Values(), isIt) })
}

func TestEveryEventOfTheFeedIsSignedAndNothingElse(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, b broker) {
		s := newScene(t, b)
		s.sign()
		events, stateSink := b.sinks()
		s.env = s.env.With(testbed.Env{
			"BRIDGE_SINKS":              events + "," + stateSink + ",stdout",
			"BRIDGE_STATE_DIR":          t.TempDir(),
			"BRIDGE_HEARTBEAT_INTERVAL": "100ms",
			"BRIDGE_TRUSTED_KEYS_FILE":  testkey.File(t, ourKey.Public),
		})
		all := s.route("all", nil)
		s.open()
		s.catchUp(all)
		s.running.stop()
		s.sim.Churn(20)
		s.running = s.start(nil)
		s.catchUp(all)
		testbed.Eventually(t, "heartbeats", func() bool {
			return holds(s.feed.Values(), typeHeartbeat) && strings.Contains(s.running.Stdout(), typeHeartbeat)
		})
		s.verify("initial")
		state{b.readState()}.verify(t, s.sim)
		s.running.stop()

		wantSigned(t, s.feed.Values(), ourKey)
		wantSigned(t, bytes.Split([]byte(strings.TrimSpace(s.running.Stdout())), []byte("\n")), ourKey)
		wantRouteGaps(t, all.read)
		if holds(all.read(), `"signature"`) {
			t.Error("a route's event is signed")
		}
		testbed.MustHold(t, testbed.Finish(t, 0, s.env, "check"), "signing key")
		testbed.MustHold(t, s.ask("log"), fencePrefix)
	})
}

func TestAKeyIsReplacedWithNoGapThroughAFailoverAndARestart(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, b broker) {
		r := newRig(t, b, iggytest.Options{})
		r.env["BRIDGE_LEASE"] = "5s" // so that a starved holder keeps it until it is killed
		keyFile := r.sign()
		holder := r.begin()
		standby := r.start(testbed.Env{"BRIDGE_INSTANCE": "second"})
		standby.await("to stand by", func(s connector.Status) bool { return s.Role == connector.Standby })

		must(t, os.WriteFile(keyFile, []byte(nextKey.Private[:60]), 0o600))
		holder.awaitLog("is of no use now")
		r.progress()
		wantSigned(t, r.feed.Values(), ourKey)

		// The standby meets a checkpoint of the old key, which is in no file by then.
		holder.Kill()
		must(t, os.WriteFile(keyFile, []byte(nextKey.Private), 0o600))
		standby.awaitActive()
		testbed.Eventually(t, "the new key to be taken up", func() bool {
			r.progress()
			return slices.ContainsFunc(r.feed.Values(), nextKey.Signed)
		})

		// Only the checkpoint with which it stops has the key that the next bridge knows.
		must(t, os.WriteFile(keyFile, []byte(ourKey.Private), 0o600))
		standby.stop()
		r.start(nil)
		r.progress()
		r.verify("initial")
		wantSigned(t, r.feed.Values(), ourKey, nextKey)
	})
}

// forgedCheckpoints would each hide the changes that were made since the real one, or stop the bridge for good.
var forgedCheckpoints = map[string]func(s *site, genuine testbed.Message) testbed.Message{
	"with the old signature": (*site).movedToHead,
	"with no signature": func(s *site, genuine testbed.Message) testbed.Message {
		forged := s.movedToHead(genuine)
		delete(forged.Headers, signatureHeader)
		return withField(s.t, forged, "lease", `{"revision":18446744073709551615}`)
	},
	"damaged": func(*site, testbed.Message) testbed.Message { return testbed.Message{Value: []byte("{")} },
}

func TestAForgedCheckpointHidesNoChangeAndShowsAsAGap(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, b broker) {
		r := newRig(t, b, iggytest.Options{})
		r.sign()
		running, rebuilds := r.begin(), []string{"initial"}
		for name, forge := range forgedCheckpoints {
			running.stop()
			r.sim.CreateStream(name)
			b.(forger).storeCheckpoint("", forge(r.site, b.(forger).lastCheckpoint("")))
			testbed.MustHold(t, testbed.Finish(t, 0, r.env, "check"), "not signed by a trusted key")

			running = r.start(nil)
			rebuilds = append(rebuilds, "destination_lost")
			r.awaitSignedName(name)
			r.verify(rebuilds...)
			r.settle(running)
		}
		wantSigned(t, r.feed.Values(), ourKey)
	})
}

// In Kafka the holder may simply write over it, so a gap is allowed and not demanded.
func TestACheckpointThatIsForgedUnderARunningBridgeHidesNoChange(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, b broker) {
		r := newRig(t, b, iggytest.Options{})
		r.sign()
		running := r.begin()
		r.unseen(func() {
			r.sim.CreateStream("hidden")
			b.(forger).storeCheckpoint("", r.movedToHead(b.(forger).lastCheckpoint("")))
		})
		r.awaitSignedName("hidden")
		rebuilds := r.settle(running)
		r.verify(rebuilds...)
		wantOnly(t, rebuilds[1:], "destination_lost")
	})
}

func TestAStandbyDoesNotRememberAForgedCheckpoint(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, b broker) {
		r := newRig(t, b, iggytest.Options{})
		r.sign()
		r.begin().stop()
		r.sim.CreateStream("hidden")
		forged := r.movedToHead(b.(forger).lastCheckpoint(""))
		forever := `{"holder":"forger/x","duration_ns":9000000000000000000,"revision":9000000000000000000}`
		b.(forger).storeCheckpoint("", withField(t, forged, "lease", forever))

		r.start(nil).await("to stand by", func(s connector.Status) bool { return s.Holder == "forger/x" })
		b.(forger).storeCheckpoint("", forged)
		r.awaitSignedName("hidden")
		r.verify("initial", "destination_lost")
	})
}

func TestAnOldCheckpointThatIsStoredAgainRepeatsNothing(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, b broker) {
		r := newRig(t, b, iggytest.Options{})
		r.sign()
		r.begin().stop()
		old := b.(forger).lastCheckpoint("")
		running := r.start(nil)
		r.sim.Churn(20)
		r.verify("initial")
		running.stop()

		b.(forger).storeCheckpoint("", old)
		r.sim.Churn(20)
		r.start(nil)
		r.verify("initial")
	})
}

func TestAForgedEventBeyondTheCheckpointDoesNotStandInForTheChange(t *testing.T) {
	inBothModes(t, func(t *testing.T, b broker, r *rig) {
		r.sign()
		running := r.begin()
		r.sim.CreateStream("before")
		r.awaitSignedName("before")
		running.stop()
		r.sim.CreateStream("real")
		forged := r.forgeNext("real", "forged")
		b.(forger).publish(forged)
		if n, ok := b.(*natsBroker); ok {
			n.publishUnderTheIDOf(forged)
		}

		r.start(nil)
		r.awaitSignedName("real")
		summary, err := judge.Feed(r.signedEvents(), r.sim, r.opts)
		if err != nil || !slices.Equal(r.feed.rebuilds(), []string{"initial"}) {
			t.Errorf("the signed feed is %v, with the rebuilds %v: %+v", err, r.feed.rebuilds(), summary)
		}
	})
}

// publishUnderTheIDOf uses the id under which an unsigned bridge has the server drop repeats.
func (n *natsBroker) publishUnderTheIDOf(event []byte) {
	var e struct{ Epoch, Seq, ID string }
	must(n.t, json.Unmarshal(event, &e))
	header := nats.Header{"Nats-Msg-Id": {e.Epoch + "-" + e.Seq + "-" + e.ID}}
	_, err := n.JetStream().PublishMsg(n.t.Context(), &nats.Msg{Subject: "iggy.metadata.change.unknown", Header: header, Data: event})
	must(n.t, err)
}

func TestARescueDoesNotGoOnFromAForgedEvent(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, b broker) {
		r := newRig(t, b, iggytest.Options{})
		r.sign()
		running := r.begin()
		r.sim.CreateStream("before")
		r.awaitSignedName("before")
		running.stop()
		r.sim.CreateStream("hidden")
		r.sim.CreateStream("last")
		b.(forger).publish(signatureMember.ReplaceAll(r.forgeNext("last", "forged"), []byte("}")))
		b.deleteCheckpoint()

		r.start(nil)
		r.awaitSignedName("hidden")
		testbed.Eventually(t, "the snapshot", func() bool { return len(r.feed.rebuilds()) == 2 })
		if _, err := judge.Feed(r.signedEvents(), r.sim, r.opts); err != nil {
			t.Errorf("the signed feed is %v", err)
		}
	})
}

func TestARouteTakesAnUntrustedEventForAHole(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, b broker) {
		s := newScene(t, b)
		s.sign()
		s.env["BRIDGE_TRUSTED_KEYS_FILE"] = testkey.File(t, ourKey.Public)
		all := s.route("all", nil)
		s.open()
		s.catchUp(all)
		s.awaitSignedName(fencePrefix + "1")
		release := s.holdListings()
		forged := s.forgeNext(fencePrefix, "forged")
		b.(forger).publish(forged)
		b.(forger).publish(signatureMember.ReplaceAll(forged, []byte("}")))
		all.await("a gap", func(sent tales) bool { return len(sent.ofType("gap")) > 0 })

		s.running.stop() // with the hole as its place in the feed
		s.running = s.start(nil)
		s.catchUp(all)
		release()
		s.awaitSynced(2)
		s.running.awaitRoute("all", "to be ready", routeIsReady)
		if gaps := all.sent().ofType("gap"); len(gaps) != 1 || gaps[0].Data.Reason != "feed_gap" {
			t.Errorf("want one feed_gap, got:%s", gaps)
		}
		if holds(all.read(), "forged") {
			t.Error("the route passed the forgery on")
		}
	})
}

func TestARouteTellsOfACheckpointThatWasNotSignedForIt(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, b broker) {
		s := newScene(t, b)
		s.sign()
		ahead, behind := s.route("ahead", nil), s.route("behind", nil)
		s.open()
		s.running.stop()
		s.running = s.start(testbed.Env{"BRIDGE_ROUTES": "ahead", "BRIDGE_ROUTE_BEHIND_TO": "", "BRIDGE_ROUTE_BEHIND_KAFKA_TOPIC": ""})
		s.catchUp(ahead)
		s.running.stop()

		b.(forger).storeCheckpoint("behind", b.(forger).lastCheckpoint("ahead"))
		s.running = s.start(nil)
		behind.awaitStream(fencePrefix + "1")
		wantRouteGaps(t, behind.read, "destination_lost!")
		wantRouteGaps(t, ahead.read)
	})
}

func TestTurningSigningOnShowsOnceAsAGapAndTurningItOffDoesNot(t *testing.T) {
	t.Parallel()
	t.Run("this release", func(t *testing.T) { turnSigningOnAndOff(t, testbed.Binary(t)) })
	t.Run("the last release", func(t *testing.T) {
		released := testbed.ReleasedBinaries(t)
		turnSigningOnAndOff(t, released[len(released)-1])
	})
}

func TestAChangeWhileSigningIsTurnedOnShowsNoHole(t *testing.T) {
	on(t, bothBrokers, func(t *testing.T, b broker) {
		r := newRig(t, b, iggytest.Options{})
		r.begin().stop()
		r.sim.CreateStream("meanwhile")
		r.sign()
		running := r.start(nil)
		r.awaitSignedName("meanwhile")
		r.settle(running)

		feed, _ := b.sinks()
		testbed.Finish(t, 0, r.env, "verify", feed)
		logged := testbed.Finish(t, 0, r.env, "log", "--json")
		if strings.Contains(logged, "feed_gap") || strings.Count(logged, `"stream":"meanwhile"`) != 1 {
			t.Errorf("want the change once, and no hole:\n%s", logged)
		}
	})
}

func turnSigningOnAndOff(t *testing.T, unsigning string) {
	on(t, bothBrokers, func(t *testing.T, b broker) {
		s := newScene(t, b)
		s.env["BRIDGE_LEASE"] = "10s" // each takeover from a starved bridge would be one more gap
		all := s.route("all", nil)
		startUnsigned := func() bridge { return bridge{testbed.StartBinary(t, unsigning, s.env), t} }
		signing := testbed.Env{
			"BRIDGE_INSTANCE":          "signing",
			"BRIDGE_SIGNING_KEY_FILE":  testkey.File(t, ourKey.Private),
			"BRIDGE_TRUSTED_KEYS_FILE": testkey.File(t, ourKey.Public),
		}
		old := startUnsigned()
		s.awaitSynced(1)
		s.running = s.start(signing)
		s.running.awaitRoute("all", "to stand by", func(s connector.Status) bool { return s.Role == connector.Standby })
		s.catchUp(all)
		s.awaitSnapshots(1)

		old.stop()
		s.awaitSnapshots(2) // the route tells of its own checkpoint without waiting for this
		s.awaitSynced(2)
		s.catchUp(all)
		s.running.stop()
		s.running = s.start(signing)
		s.catchUp(all)
		s.running.stop()
		gaps := routeGaps(t, all.read())

		startUnsigned()
		s.catchUp(all)
		if got := s.feed.rebuilds(); !slices.Equal(got, []string{"initial", "destination_lost"}) {
			t.Errorf("the feed was rebuilt for %v", got)
		}
		wantRouteGaps(t, all.read, gaps...)
		logged := testbed.StartBinary(t, unsigning, s.env, "log", "--json").Finish(0)
		for i := range s.fences {
			if n := strings.Count(logged, fmt.Sprintf(`"stream":"%s%d"`, fencePrefix, i+1)); n != 1 {
				t.Errorf("log tells %d times of stream %d:\n%s", n, i+1, logged)
			}
		}
	})
}

func TestARouteAsksForNoSnapshotThatItWouldNotTrust(t *testing.T) {
	s := natsScene(t)
	s.env["BRIDGE_TRUSTED_KEYS_FILE"] = testkey.File(t, ourKey.Public)
	s.env["BRIDGE_HEARTBEAT_INTERVAL"] = "200ms"
	all := s.route("all", nil)
	s.running = s.start(nil)
	s.verify("initial")
	s.running.awaitRoute("all", "to await a signed snapshot", func(status connector.Status) bool {
		return strings.Contains(status.Problem, "BRIDGE_TRUSTED_KEYS_FILE")
	})
	enough := s.feed.Len() + 6 // heartbeats, between which the route looks again
	testbed.Eventually(t, "the feed to go on", func() bool { return s.feed.Len() >= enough })
	s.verify("initial")
	s.running.awaitLog("BRIDGE_SIGNING_KEY_FILE is missing")
	if sent := all.sent(); len(sent) > 0 {
		t.Errorf("the route sent:%s", sent)
	}
}

func TestABadKeyFileStopsTheBridgeAndTheCheck(t *testing.T) {
	t.Parallel()
	r := newRig(t, oneNATS(t), iggytest.Options{})
	for variable, file := range map[string]string{
		"BRIDGE_SIGNING_KEY_FILE":  testkey.File(t, ourKey.Public),
		"BRIDGE_TRUSTED_KEYS_FILE": filepath.Join(t.TempDir(), "missing.pem"),
	} {
		for _, command := range []string{"run", "check"} {
			said := testbed.Finish(t, 2, r.env.With(testbed.Env{variable: file}), command)
			if strings.Count(said, variable) != 1 {
				t.Errorf("%s should name %s once:\n%s", command, variable, said)
			}
		}
	}
}
