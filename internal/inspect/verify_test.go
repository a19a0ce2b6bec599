package inspect

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/feedtest"
)

type messages = []connector.Message

func scanOf(read func() messages) Scan {
	return func(_ context.Context, _ bool, visit func(connector.Message) error) error {
		for _, m := range read() {
			if err := visit(connector.Message{Subject: m.Subject, Body: m.Body}); err != nil {
				return err
			}
		}
		return nil
	}
}

func checkOf(b *feedtest.Bridge, read func() messages) check {
	if b.KeepState {
		return stateCheck(scanOf(read))
	}
	return feedCheck(scanOf(read))
}

func forBothSinks(t *testing.T, test func(t *testing.T, b *feedtest.Bridge)) {
	t.Parallel()
	for name, keepState := range map[string]bool{"events": false, "state": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := feedtest.New(t, iggytest.Options{Seed: 3, MaxPage: 30})
			b.KeepState = keepState
			b.Iggy.Churn(200)
			test(t, b)
		})
	}
}

// expect verifies these messages, with a short time limit, and looks for a line that begins with want.
func expect(t *testing.T, b *feedtest.Bridge, held messages, want string) {
	t.Helper()
	var out strings.Builder
	n, err := verifier{b.Source(), iggy.Known, checkOf(b, func() messages { return held }), 20 * time.Millisecond}.run(t.Context(), &out)
	if err != nil || (n == 0) != (want == "equal") || !strings.Contains("\n"+out.String(), "\n"+want) {
		t.Errorf("want %q, got %d differences and %v:\n%s", want, n, err, &out)
	}
}

func TestAFeedThatHasBeenThroughEveryMishapPasses(t *testing.T) {
	t.Parallel()
	b := feedtest.Eventful(t, 5)
	expect(t, b, b.Messages(), "equal")
}

// Every cut is a moment at which a busy bridge could be read, be it inside an op or a page.
func TestNoMomentOfAHealthySinkGivesAFalseDifference(t *testing.T) {
	forBothSinks(t, func(t *testing.T, b *feedtest.Bridge) {
		b.Start()
		b.Settle()
		s := &server{source: b.Source(), groups: iggy.Known}
		if err := s.load(t.Context()); err != nil {
			t.Fatal(err)
		}
		first := len(b.Messages())
		b.Iggy.Churn(100)
		b.Settle()
		f := newFeedConsumer(s) // kept from cut to cut, which saves folding it again
		all := b.Messages()
		for cut := 1; cut <= len(all); cut++ {
			var v verdict
			var err error
			if b.KeepState && cut >= first {
				v, err = stateCheck(scanOf(func() messages { return all[:cut] }))(t.Context(), s)
			} else if !b.KeepState {
				err = f.visit(all[cut-1])
				if cut >= first {
					f.judge(t.Context(), s)
				}
				v = f.verdict
			}
			if err != nil || len(v.differences) > 0 {
				t.Fatalf("after %d of %d messages: %v, %q", cut, len(all), err, v.differences)
			}
		}
	})
}

func TestASinkPassesWhileTheServerKeepsChanging(t *testing.T) {
	forBothSinks(t, func(t *testing.T, b *feedtest.Bridge) {
		b.Config.Groups = iggy.ConsumerGroupMembers
		b.Start()
		scan := scanOf(func() messages {
			defer b.Iggy.Churn(10)
			return b.Messages()
		})
		for round := range 4 {
			if round == 2 {
				b.RequestRebuild()
			}
			var out strings.Builder
			verify := func() (int, error) { return VerifyEvents(t.Context(), scan, b.Source(), &out) }
			if b.KeepState {
				verify = func() (int, error) { return VerifyState(t.Context(), scan, b.Source(), b.Config.Groups, &out) }
			}
			if n, err := verify(); n != 0 || err != nil {
				t.Fatalf("%d differences and %v:\n%s", n, err, &out)
			}
		}
	})
}

func TestAStaleSinkFails(t *testing.T) {
	forBothSinks(t, func(t *testing.T, b *feedtest.Bridge) {
		b.Start()
		b.Settle()
		b.Iggy.CreateStream("last")
		b.Settle()
		b.Stop()
		head := b.Iggy.HeadOp()
		expect(t, b, b.Messages(), "equal")

		b.Iggy.DeleteStream(b.Iggy.CreateStream("leaves the state as it was"))
		expect(t, b, b.Messages(), "stale: the sink ends at op")
		b.Iggy.Restore(head - 1)
		expect(t, b, b.Messages(), "the server does not confirm")
		b.Iggy.Wipe()
		expect(t, b, b.Messages(), "stale: the sink follows the log")
	})
}

func TestWrongEntitiesAreNamed(t *testing.T) {
	forBothSinks(t, func(t *testing.T, b *feedtest.Bridge) {
		b.Iggy.CreateStream("orders of today")
		b.Start()
		b.Settle()
		replaced := func(from, to string) messages {
			held := b.Messages()
			for i, m := range held {
				if bytes.Contains(m.Body, []byte("orders of today")) {
					held[i].Body = bytes.ReplaceAll(m.Body, []byte(from), []byte(to))
					if strings.Contains(from, "stream_id") {
						held[i].Subject = strings.Replace(m.Subject, "/", "/99", 1)
						held[i].Body = bytes.Replace(held[i].Body, []byte(m.Subject), []byte(held[i].Subject), 1)
					}
				}
			}
			return held
		}
		expect(t, b, replaced("of today", "of old"), "different streams/")
		expect(t, b, replaced(`"name"`, `"new_field":1,"name"`), "different streams/")
		expect(t, b, replaced(`"stream_id":`, `"stream_id":99`), "missing streams/")
		expect(t, b, replaced(`"stream_id":`, `"stream_id":99`), "extra streams/99")
	})
}

func TestASinkWithoutAWholeSnapshotFails(t *testing.T) {
	forBothSinks(t, func(t *testing.T, b *feedtest.Bridge) {
		b.Start()
		b.Settle()
		expect(t, b, nil, "no snapshot")
		expect(t, b, b.Messages()[:5], map[bool]string{false: "no snapshot", true: "syncing"}[b.KeepState])
	})
}

func TestABrokenFeedFails(t *testing.T) {
	t.Parallel()
	b := feedtest.New(t, iggytest.Options{})
	b.Start()
	b.Settle()
	b.Iggy.DeleteStream(b.Iggy.CreateStream("a"))
	b.Iggy.CreateStream("b")
	b.Settle()
	expect(t, b, slices.Delete(b.Messages(), 2, 4), "gap")
	expect(t, b, b.Messages()[2:], "no snapshot")
	expect(t, b, append(b.Messages(), connector.Message{Body: []byte("hello\n")}), `foreign message: hello\n`)

	b.Iggy.Append("streams", "stream_frozen", `"stream_id":0`)
	b.Settle()
	expect(t, b, b.BeforeLastSnapshot(), "stopped")
	expect(t, b, b.Messages(), "equal")
	expect(t, b, b.Messages()[3:], "equal")                // retention took the start
	expect(t, b, slices.Delete(b.Messages(), 2, 4), "gap") // an audit log still lacks them
}

func TestAFailureToReadIsAnErrorAndNotADifference(t *testing.T) {
	t.Parallel()
	b, broken := feedtest.New(t, iggytest.Options{}), errors.New("broken")
	scan := func(context.Context, bool, func(connector.Message) error) error { return broken }
	var out strings.Builder
	if _, err := VerifyEvents(t.Context(), scan, b.Source(), &out); !errors.Is(err, broken) {
		t.Errorf("a broken sink gave %v", err)
	}
	b.Iggy.SetPermitted(false)
	if _, err := VerifyState(t.Context(), scan, b.Source(), 0, &out); !errors.Is(err, iggy.ErrRefused) || out.Len() > 0 {
		t.Errorf("a refusing server gave %v and %q", err, &out)
	}
}
