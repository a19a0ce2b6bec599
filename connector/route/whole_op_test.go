package route_test

import (
	"bytes"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/route"
)

const (
	initialAda   = "initial created users/1"
	initialToken = "initial created users/1/tokens/Y2k"
	tokenDeleted = "record deleted users/1/tokens/Y2k"
)

// A steadyWriter says what it is told to.
type steadyWriter struct {
	idleWriter
	status connector.Status
}

func (w *steadyWriter) Status() connector.Status { return w.status }

// publishHalfAnOp deactivates a user, and returns the records of its deleted tokens instead of publishing them.
func (r *rig) publishHalfAnOp(tokens ...string) (rest [][]byte) {
	ada := r.CreateUser("ada")
	for _, name := range tokens {
		r.As(ada).CreateToken(name, time.Time{})
	}
	r.publish()
	r.SetActive(ada, false)
	r.bridge.Settle()
	records := r.bridge.Events()[r.copied:]
	r.feed.Append(records[0])
	r.copied += len(records)
	return records[1:]
}

func (r *rig) startBeside(writer connector.Status) {
	r.route, r.stop = run(r.t, &route.Feed{Reader: r.feed, Writer: &steadyWriter{status: writer}}, r.store, r.cfg)
}

// insideLastOp is the status of a writer that has yet to finish it.
func (r *rig) insideLastOp() connector.Status {
	return connector.Status{LogID: r.LogID(), Op: r.HeadOp() - 1}
}

func TestARouteThatStartsInsideAnOpListsTheStateAfterIt(t *testing.T) {
	for _, name := range []string{"being written", "written but not yet readable", "among a stray and a repeat"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			rest := r.publishHalfAnOp("ci", "cd")
			writer := r.insideLastOp()
			switch name {
			case "written but not yet readable":
				last, err := event.Decode(rest[1])
				must(t, err)
				writer = connector.Status{LogID: r.LogID(), Op: r.HeadOp(), Epoch: last.Epoch, Seq: last.Seq}
			case "among a stray and a repeat":
				stray := bytes.Replace(rest[0], []byte(`"source":"/iggy"`), []byte(`"source":"/other"`), 1)
				rest = [][]byte{stray, rest[0], rest[0], rest[1]}
			}
			r.startBeside(writer)
			r.awaitProblem("waiting for the rest of op")

			r.feed.Append(rest...)
			r.CreateStream("b")
			r.publish()
			r.expect(initialA, initialRoot, initialAda, "synced", createdB)
			r.stop()
			r.start()
			r.CreateStream("c")
			r.publish()
			r.expect(createdC)
			r.keepsPromise()
		})
	}
}

func TestARouteStartsEvenIfTheRestOfAnOpIsLate(t *testing.T) {
	r := newRig(t)
	rest := r.publishHalfAnOp("ci")
	r.cfg.Lease = 100 * time.Millisecond
	r.startBeside(r.insideLastOp())
	r.expect(initialA, initialRoot, initialAda, initialToken, "synced")
	r.feed.Append(rest...)
	r.expect(tokenDeleted)
}

func TestAResyncInsideAnOpListsTheStateAfterItOrSendsItsRecords(t *testing.T) {
	for name, want := range map[string][]string{
		"current": {"gap filter_changed true", initialA, initialRoot, initialAda, "synced", createdB},
		"latest":  {"gap filter_changed true", tokenDeleted, createdB},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.cfg.Scope.Groups = iggy.Streams
			r.cfg.Start.Latest = name == "latest"
			r.start()
			r.settle()
			rest := r.publishHalfAnOp("ci")
			r.settle()
			r.stop()
			r.news()

			r.feed.Append(rest...)
			r.CreateStream("b")
			r.publish()
			r.cfg.Scope.Groups = 0
			r.start()
			r.expect(want...)
		})
	}
}
