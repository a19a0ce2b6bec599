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

// A publisher is a sink made of a function.
type publisher func(context.Context, []connector.Message) error

func (p publisher) Publish(ctx context.Context, messages []connector.Message) error {
	return p(ctx, messages)
}

func (p publisher) into(j *journal) sinktest.Target {
	return sinktest.Target{Sink: func() connector.Sink { return p }, Read: j.read}
}

// An inclusive reader takes the end of a range to be part of it.
type inclusive struct{ *journal }

func (s inclusive) Offsets(context.Context) (first, end int64, err error) {
	return 0, int64(len(s.messages)), nil
}

func (s inclusive) ReadFeed(_ context.Context, from, to int64, visit func(int64, []byte) error) (err error) {
	for offset := from; offset <= min(to, int64(len(s.messages)-1)) && err == nil; offset++ {
		err = visit(offset, s.messages[offset].Body)
	}
	return err
}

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
	"keeps the slice": {"StoresMessages", "kept the slice", func() sinktest.Target {
		j := new(journal)
		return publisher(func(_ context.Context, batch []connector.Message) error { j.messages = batch; return nil }).into(j)
	}},
	"blames the wrong message": {"TooLarge", "has the index 3: want 2", func() sinktest.Target {
		return publisher(func(context.Context, []connector.Message) error {
			return &connector.TooLargeError{Index: 3, Limit: 1 << 20, Setting: "the limit"}
		}).into(new(journal))
	}},
	"ignores its context": {"ContextEnds", "after its context had ended", func() sinktest.Target {
		j := new(journal)
		target := publisher(j.Publish).into(j)
		target.Stall = func() func() { j.mu.Lock(); return j.mu.Unlock }
		return target
	}},
	"overwrites events": {"KeepsEveryEvent", "must have its Load method", func() sinktest.Target {
		j := new(journal)
		return publisher(func(ctx context.Context, batch []connector.Message) error {
			j.messages = slices.DeleteFunc(j.messages, func(m connector.Message) bool { return m.Subject == batch[0].Subject })
			return j.Publish(ctx, batch)
		}).into(j)
	}},
	"hides its state": {"KeepsEveryEvent", "must have its Load method", func() sinktest.Target {
		j := new(journal)
		target := publisher(j.Publish).into(j)
		target.State = true
		return target
	}},
	"reads too far": {"ReadsBack", "the FeedReader disagrees", func() sinktest.Target {
		j := new(journal)
		return sinktest.Target{Sink: func() connector.Sink { return inclusive{j} }, Read: j.read}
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
			if waitsOutALimit := name == "leaks" || name == "ignores its context"; waitsOutALimit && testing.Short() {
				t.Skip("it takes seconds")
			}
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
