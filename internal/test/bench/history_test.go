//go:build linux

package bench

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

var (
	snapshots     = flag.Int("snapshots", 400, "snapshots in the feed that history is asked about")
	snapshotItems = flag.Int("snapshot-items", 5000, "items in each of those snapshots")
)

// changesBetween is about how many changes follow each snapshot.
const changesBetween = 50

// The most that an answer about the past should take.
const (
	recentSeconds = 1
	anySeconds    = 10
	answerMiB     = 128
)

// A moment is that of a change.
type moment struct{ time, op string }

// history asks about moments all over a feed with many snapshots.
func (r rig) history(t *testing.T, results *table) {
	if !contenders.has(bridge) {
		return
	}
	sim, destination := simulate(t, iggytest.Options{}), r.create(t)
	sim.Populate(*snapshotItems)
	var moments []moment
	step(t, "write the feed", func(t *testing.T) { moments = r.writeSnapshots(t, sim, destination) })
	oldest := moments[0]
	middle := moments[len(moments)/2]
	recent := moments[max(len(moments)-2, 0)]

	for _, question := range []struct {
		name       string
		args       []string
		leastLines int
		seconds    float64
	}{
		{"show, now", []string{"show", "--json"}, *snapshotItems, recentSeconds},
		{"show, recent", []string{"show", "--json", "--at", recent.time}, *snapshotItems, recentSeconds},
		{"access, recent", []string{"access", "first", "--json", "--at", recent.time}, 1, recentSeconds},
		{"log, since recent", []string{"log", "--since", recent.time}, 1, recentSeconds},
		{"show, middle", []string{"show", "--json", "--at", middle.time}, *snapshotItems, anySeconds},
		{"show, oldest", []string{"show", "--json", "--at", oldest.time}, *snapshotItems, anySeconds},
		{"show, oldest by op", []string{"show", "--json", "--op", oldest.op}, *snapshotItems, anySeconds},
		{"log, middle", []string{"log", "--since", middle.time, "--until", middle.time}, 1, anySeconds},
	} {
		for range (*rounds + 1) / 2 {
			if lines := r.ask(t, destination, question.args, results, question.name); lines < question.leastLines {
				t.Fatalf("%s printed %d lines, want at least %d", question.name, lines, question.leastLines)
			}
		}
		results.atMost(question.name+", seconds", results.median(question.name, secondsRow), question.seconds)
		results.atMost(question.name+", highest peak, MiB", results.most(question.name, peakRow), answerMiB)
	}
}

// writeSnapshots has a bridge write the feed, and returns the moment of the last change after each snapshot.
func (r rig) writeSnapshots(t *testing.T, sim *iggytest.Server, destination string) (moments []moment) {
	const token = "rebuild-it-please"
	change := steadyChanges(sim)
	p := testbed.StartReady(t, r.env(destination).With(testbed.Env{
		"BRIDGE_IGGY_URL":    sim.URLs()[0],
		"BRIDGE_IGGY_TOKEN":  iggytest.Token,
		"BRIDGE_ADMIN_TOKEN": token,
	}))
	for written := range uint64(*snapshots) {
		if written > 0 {
			if code, body := p.Post("/rebuild", token); code != http.StatusAccepted {
				t.Fatalf("a rebuild is answered with %d: %s", code, body)
			}
		}
		awaitStatus(t, p, "a snapshot", func(s connector.Status) bool { return countRebuilds(s) > written && s.Rebuilding == "" })
		change(changesBetween)
		awaitStatus(t, p, "the changes", func(s connector.Status) bool { return s.Op == sim.HeadOp() })

		log := history(sim).Records
		last := log[len(log)-1]
		at := time.UnixMicro(int64(last.Timestamp))
		moments = append(moments, moment{time: at.Format(time.RFC3339Nano), op: fmt.Sprint(last.Op)})
	}
	return moments
}

func awaitStatus(t *testing.T, p *testbed.Process, what string, cond func(connector.Status) bool) {
	testbed.Eventually(t, "the bridge to commit "+what, func() bool {
		var status struct{ Sinks []connector.Status }
		_, body := p.Get("/status")
		return json.Unmarshal([]byte(body), &status) == nil && slices.ContainsFunc(status.Sinks, cond)
	})
}

func countRebuilds(s connector.Status) (all uint64) {
	for _, count := range s.Rebuilds {
		all += count
	}
	return all
}

// steadyChanges returns a function that commits about n records of the common kinds.
// Unlike Churn, it leaves the state as large as it is.
func steadyChanges(sim *iggytest.Server) func(n int) {
	stream, user := sim.CreateStream("busy"), sim.CreateUser("worker")
	topic := sim.CreateTopic(stream, "jobs", 4)
	group := sim.CreateConsumerGroup(stream, topic, "workers")
	round := 0
	return func(n int) {
		for goal := len(history(sim).Records) + n; len(history(sim).Records) < goal; round++ {
			session, permission := sim.As(user).OpenSession(), iggytest.OnStream(stream, "read_stream")
			session.Join(stream, topic, group)
			passing := sim.CreateTopic(stream, fmt.Sprint("batch-", round), 2)
			sim.Grant(user, permission)
			sim.SetPartitions(stream, passing, 3)
			sim.RenameTopic(stream, passing, fmt.Sprint("done-", round))
			sim.Revoke(user, permission)
			sim.DeleteTopic(stream, passing)
			session.Logout()
		}
	}
}

type lineCount int

func (n *lineCount) Write(text []byte) (int, error) {
	*n += lineCount(bytes.Count(text, []byte("\n")))
	return len(text), nil
}

// ask runs a command to its end. Its peak is sampled, since the kernel's figure for a child includes its parent's memory.
func (r rig) ask(t *testing.T, destination string, args []string, results *table, row string) (lines int) {
	defer quiet()()
	var printed lineCount
	var log bytes.Buffer
	var peak float64
	cmd := exec.CommandContext(t.Context(), testbed.Binary(t), args...)
	cmd.Stdout, cmd.Stderr = &printed, &log
	for name, value := range r.env(destination) {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	began, ended := time.Now(), make(chan error, 1)
	must(t, "start "+cmd.String(), cmd.Start())
	go func() { ended <- cmd.Wait() }()
	for tick := time.Tick(5 * time.Millisecond); ; {
		select {
		case err := <-ended:
			must(t, cmd.String()+"\n"+log.String(), err)
			results.add(row, secondsRow, time.Since(began).Seconds())
			results.add(row, "CPU seconds", (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds())
			results.add(row, peakRow, peak)
			return int(printed)
		case <-tick:
			peak = max(peak, peakWhileRunning(cmd.Process.Pid))
		}
	}
}

// peakWhileRunning is in MiB, and zero for a process that has just ended.
func peakWhileRunning(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := bytes.Cut(status, []byte("VmHWM:"))
	var kib float64
	_, _ = fmt.Sscan(string(rest), &kib)
	return kib / 1024
}
