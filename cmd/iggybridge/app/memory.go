package app

import (
	"context"
	"runtime"
	"runtime/debug"
	"time"
)

// releaseMemory gives back to the system what each large snapshot took. Go would
// keep it for minutes in an idle process, and an operator would see a bridge of
// 40 MiB stay at 400 after a snapshot of a million items.
func releaseMemory(ctx context.Context, workers []worker) {
	const worthReleasing = 24 << 20
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var seen uint64
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		rebuilds := countRebuilds(workers)
		if rebuilds != seen && heapHeld() > worthReleasing {
			debug.FreeOSMemory()
		}
		seen = rebuilds
	}
}

func countRebuilds(workers []worker) (total uint64) {
	for _, worker := range workers {
		for _, count := range worker.Status().Rebuilds {
			total += count
		}
	}
	return total
}

// heapHeld returns the bytes that the heap has taken from the system and not given back.
func heapHeld() uint64 {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return memory.HeapSys - memory.HeapReleased
}
