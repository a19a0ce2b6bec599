package testbed

import (
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"testing"
)

// Ports come from below the range that systems use for outgoing connections, so that the port of a
// killed server is still free when it restarts. A test binary claims a block of them by listening
// on the block's first port until it exits, which keeps parallel packages apart.
const (
	firstPort  = 12000
	blockSize  = 50
	blockCount = 400
)

var ports struct {
	sync.Mutex
	claims    []net.Listener
	next, end int
}

// FreeAddr returns a loopback address that nothing listens on and no other running test is given.
func FreeAddr(t testing.TB) string {
	t.Helper()
	ports.Lock()
	defer ports.Unlock()
	for range blockSize * blockCount {
		if ports.next == ports.end {
			claimBlock()
			continue
		}
		addr := loopback(ports.next)
		ports.next++
		if isFree(addr) {
			return addr
		}
	}
	t.Fatal("no free port on 127.0.0.1")
	return ""
}

// awaitFree is for a server that restarts within this process. A child that was
// forked just before the server closed its port keeps that open until it execs.
func awaitFree(t testing.TB, addr string) {
	t.Helper()
	Eventually(t, addr+" to be free", func() bool { return isFree(addr) })
}

func isFree(addr string) bool {
	// A process forked meanwhile would keep the probe's port busy until it execs.
	forking.Lock()
	defer forking.Unlock()
	probe, err := net.Listen("tcp", addr)
	return err == nil && probe.Close() == nil
}

func claimBlock() {
	first := firstPort + blockSize*rand.IntN(blockCount)
	if claim, err := net.Listen("tcp", loopback(first)); err == nil {
		ports.claims = append(ports.claims, claim)
		ports.next, ports.end = first+1, first+blockSize
	}
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func portOf(addr string) int { return int(netip.MustParseAddrPort(addr).Port()) }
