package sinktest_test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/sinks/sinktest"
)

// A tamperer changes each batch before its journal stores it.
type tamperer struct {
	*journal
	change func([]connector.Message) []connector.Message
}

func (s tamperer) Publish(ctx context.Context, messages []connector.Message) error {
	return s.journal.Publish(ctx, s.change(slices.Clone(messages)))
}

func tampering(change func([]connector.Message) []connector.Message) sinktest.Target {
	j := new(journal)
	return sinktest.Target{Sink: func() connector.Sink { return tamperer{j, change} }, Read: j.read}
}

// An unfenced destination lets anyone commit.
type unfenced struct {
	journal
	last checkpoint.Checkpoint
}

func (u *unfenced) Look(context.Context) (checkpoint.Checkpoint, error) { return u.last, nil }

func (u *unfenced) Acquire(context.Context) (connector.Grant, error) {
	return connector.Grant{Checkpoint: u.last, MaxBatch: 10}, nil
}

func (u *unfenced) Commit(ctx context.Context, messages []connector.Message, next checkpoint.Checkpoint) error {
	u.last = next
	return u.Publish(ctx, messages)
}

// A leaker leaves a goroutine behind.
type leaker struct{ *journal }

func (leaker) Close() {}

var brokenSinks = map[string]struct {
	test, complaint string
	open            func() sinktest.Target
}{
	"reorders": {"ResumesMidSnapshot", "the feed is wrong", func() sinktest.Target {
		return tampering(func(batch []connector.Message) []connector.Message { slices.Reverse(batch); return batch })
	}},
	"drops": {"ResumesMidStream", "the feed is wrong", func() sinktest.Target {
		return tampering(func(batch []connector.Message) []connector.Message {
			return slices.DeleteFunc(batch, func(m connector.Message) bool { return m.Seq == 100 })
		})
	}},
	"rewrites": {"StoresMessages", "is not what was written", func() sinktest.Target {
		return tampering(func(batch []connector.Message) []connector.Message {
			batch[0].Body = bytes.ReplaceAll(batch[0].Body, []byte("1.50"), []byte("1.5"))
			return batch
		})
	}},
	"does not fence": {"Fences", "a deposed writer could commit", func() sinktest.Target {
		u := new(unfenced)
		return sinktest.Target{Destination: func() connector.Destination { return u }, Read: u.read}
	}},
	"leaks": {"StoresMessages", "the goroutines of a closed client", func() sinktest.Target {
		j := new(journal)
		return sinktest.Target{Read: j.read, Sink: func() connector.Sink {
			go func() { select {} }()
			return leaker{j}
		}}
	}},
}

// A failing suite fails its test, so each broken sink gets a process of its own.
func TestSuiteFailsABrokenSink(t *testing.T) {
	const variable = "SINKTEST_BROKEN"
	if name := os.Getenv(variable); name != "" {
		sinktest.Run(t, func(*testing.T) sinktest.Target { return brokenSinks[name].open() })
		return
	}
	for name, broken := range brokenSinks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestSuiteFailsABrokenSink$/"+broken.test)
			child.Env = append(os.Environ(), variable+"="+name)
			output, err := child.CombinedOutput()
			if err == nil || !strings.Contains(string(output), broken.complaint) {
				t.Errorf("the suite ended with %v: want it to fail with %q\n%s", err, broken.complaint, output)
			}
		})
	}
}
