package stdout_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"iggybridge/connector"
	"iggybridge/sinks/sinktest"
	"iggybridge/sinks/stdout"
)

func TestAcceptance(t *testing.T) {
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		output, err := os.Create(filepath.Join(t.TempDir(), "events"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { output.Close() })
		return sinktest.Target{
			Sink: func() connector.Sink { return stdout.New(output) },
			Read: func(context.Context) (messages []connector.Message, err error) {
				text, err := os.ReadFile(output.Name())
				for line := range bytes.Lines(text) {
					messages = append(messages, connector.Message{Body: bytes.TrimSuffix(line, []byte("\n"))})
				}
				return messages, err
			},
		}
	})
}

func ExampleNew() {
	_ = stdout.New(os.Stdout).Publish(context.Background(), []connector.Message{
		{Body: []byte(`{"seq":"1"}`)},
		{Body: []byte("{\"seq\":\"2\",\r\n\"data\":\"a\\nb\"}")},
	})
	// Output:
	// {"seq":"1"}
	// {"seq":"2",  "data":"a\nb"}
}

// A disk takes so many more bytes.
type disk struct {
	written []byte
	room    int
}

func (d *disk) Write(p []byte) (int, error) {
	n := min(len(p), d.room)
	if d.written, d.room = append(d.written, p[:n]...), d.room-n; n < len(p) {
		return n, io.ErrShortWrite
	}
	return n, nil
}

func TestAFailedWriteLeavesNoBrokenLine(t *testing.T) {
	d := new(disk)
	sink, batch := stdout.New(d), []connector.Message{{Body: []byte(`"first"`)}, {Body: []byte(`"second"`)}}
	for _, d.room = range []int{10, 0, 2} {
		if err := sink.Publish(t.Context(), batch); !errors.Is(err, io.ErrShortWrite) {
			t.Fatalf("got %v from a full disk", err)
		}
	}
	d.room = 100
	if err := sink.Publish(t.Context(), batch); err != nil || string(d.written) != "\"first\"\n\"second\"\n\"first\"\n\"second\"\n" {
		t.Errorf("got %q and %v: want whole lines", d.written, err)
	}
}

func TestAnUnreadPipeDoesNotBlockAStop(t *testing.T) {
	r, w := io.Pipe()
	defer r.Close()
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		_, _ = r.Read(make([]byte, 1))
		stop()
	}()
	if err := stdout.New(w).Publish(ctx, []connector.Message{{Body: []byte("{}")}}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v: want the context's error", err)
	}
}
