//go:build linux

package bench

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

var changes = flag.Int("changes", 1_000_000, "changes after the snapshot that history is asked about")

// answerMiB is the most that any answer about the past should take.
const answerMiB = 256

// history asks about the end of a feed with one snapshot, so that every answer must fold all of it.
func (r rig) history(t *testing.T, results *table) {
	if !contenders.has(bridge) {
		return
	}
	sim, destination := simulate(t, iggytest.Options{}), r.create(t)
	sim.Populate(*items)
	var before int
	step(t, "write the feed", func(t *testing.T) {
		r.launch(t, bridge, sim.URLs()[0], destination, nil)
		snapshot := len(sim.State()) + 2
		r.watch(t, destination, snapshot)
		before = len(history(sim).Records)
		changeSteadily(sim, *changes)
		r.watch(t, destination, snapshot+len(history(sim).Records)-before)
	})
	log := history(sim).Records[before:]
	late := time.UnixMicro(int64(log[len(log)-1].Timestamp)).Format(time.RFC3339Nano)

	for _, question := range []struct {
		name       string
		args       []string
		leastLines int
	}{
		{"show", []string{"show", "--json", "--at", late}, len(sim.State())},
		{"access", []string{"access", "busy", "--json"}, 1},
		{"log, the last change", []string{"log", "--since", late}, 1},
		{"log, all", []string{"log"}, len(log)},
		{"log, all as JSON", []string{"log", "--json"}, len(log)},
		{"log, filtered", []string{"log", "--where", `kind == "user_permissions_updated"`}, 1},
	} {
		for range (*rounds + 1) / 2 {
			if lines := r.ask(t, destination, question.args, results, question.name); lines < question.leastLines {
				t.Fatalf("%s printed %d lines, want at least %d", question.name, lines, question.leastLines)
			}
		}
		results.atMost(question.name+", highest peak, MiB", results.most(question.name, peakRow), answerMiB)
	}
}

// changeSteadily commits about n records of the common kinds. Unlike Churn, it leaves the state as large as it is.
func changeSteadily(sim *iggytest.Server, n int) {
	stream, user := sim.CreateStream("busy"), sim.CreateUser("worker")
	topic := sim.CreateTopic(stream, "jobs", 4)
	group := sim.CreateConsumerGroup(stream, topic, "workers")
	for goal, round := len(history(sim).Records)+n, 0; len(history(sim).Records) < goal; round++ {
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
