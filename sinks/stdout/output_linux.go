package stdout

import (
	"io"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// atomicWrite is PIPE_BUF, the most that a pipe takes whole or not at all.
const atomicWrite = 4096

// awaitRoom makes a longer write to a pipe whole too: it grows the pipe if need
// be, and waits until that is empty. Any failure is left for the write to find.
func awaitRoom(w io.Writer, size int) {
	if size <= atomicWrite {
		return
	}
	withDescriptor(w, fs.ModeNamedPipe, func(fd uintptr, _ fs.FileInfo) {
		if capacity, err := unix.FcntlInt(fd, unix.F_GETPIPE_SZ, 0); err == nil && capacity < size {
			_, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, size)
		}
		awaitEmpty(fd)
	})
}

// awaitEmpty returns once the pipe is empty or has no reader. No event tells of the first, so it polls.
func awaitEmpty(pipe uintptr) {
	const longestPause = 50 // milliseconds
	for polls := 0; ; polls++ {
		unread, err := unix.IoctlGetUint32(int(pipe), unix.TIOCINQ)
		if err != nil || unread == 0 {
			return
		}
		// Asked for no event, Poll sleeps for the pause, unless the reader has gone.
		pause := min(1+polls/10, longestPause)
		events, _ := unix.Poll([]unix.PollFd{{Fd: int32(pipe)}}, pause)
		if events > 0 {
			return
		}
	}
}

// endsMidLine reports whether w is a file in which an earlier run left half a line.
func endsMidLine(w io.Writer) (torn bool) {
	const regularFile = fs.FileMode(0)
	withDescriptor(w, regularFile, func(fd uintptr, info fs.FileInfo) {
		file, err := os.Open("/proc/self/fd/" + strconv.Itoa(int(fd))) // w is open for writing only
		if err != nil {
			return
		}
		defer file.Close()
		var last [1]byte
		_, err = file.ReadAt(last[:], info.Size()-1)
		torn = err == nil && last[0] != '\n'
	})
	return torn
}

// withDescriptor calls f if w is a file of that type.
func withDescriptor(w io.Writer, kind fs.FileMode, f func(fd uintptr, info fs.FileInfo)) {
	file, isFile := w.(*os.File)
	if !isFile {
		return
	}
	info, err := file.Stat()
	if err != nil || info.Mode().Type() != kind {
		return
	}
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { f(fd, info) }) // it fails only for a closed file
	}
}
