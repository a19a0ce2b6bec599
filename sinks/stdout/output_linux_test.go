package stdout_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"iggybridge/connector"
	"iggybridge/sinks/stdout"
)

func TestAFullPipeHoldsOnlyWholeLines(t *testing.T) {
	for _, size := range []int{700, 5000, 100_000} {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		sink, batch := stdout.New(w), lines(200, size)
		var unread uint32
		for before := uint32(0); unread == 0 || unread != before; { // until nothing more goes in
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			if sink.Publish(ctx, batch) == nil {
				t.Fatal("the pipe took everything")
			}
			cancel()
			before = unread
			unread, _ = unix.IoctlGetUint32(int(r.Fd()), unix.TIOCINQ)
		}
		if int(unread)%(size+1) != 0 {
			t.Errorf("the pipe holds %d bytes of lines of %d", unread, size+1)
		}

		r.Close()
		if err := sink.Publish(t.Context(), batch); !connector.Stops(err) || !strings.Contains(err.Error(), "has closed it") {
			t.Errorf("got %v from a closed pipe: want a stop", err)
		}
		w.Close()
	}
}

func TestHalfALineInAFileIsEndedFirst(t *testing.T) {
	for left, want := range map[string]string{"": "x\n", "a\n": "a\nx\n", "a\nb": "a\nb\nx\n"} {
		file, err := os.OpenFile(filepath.Join(t.TempDir(), "events"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(file, left)
		err = stdout.New(file).Publish(t.Context(), lines(1, 1))
		if got, _ := os.ReadFile(file.Name()); err != nil || string(got) != want {
			t.Errorf("got %q and %v: want %q", got, err, want)
		}
		file.Close()
	}
}
