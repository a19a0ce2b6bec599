// Package intern lets the routes of one bridge hold each item once, where each
// would otherwise need memory for the whole of Iggy's state.
//
// It keeps nothing alive: a value is forgotten once nobody else holds it.
package intern

import (
	"bytes"
	"hash/maphash"
	"runtime"
	"sync"
	"unsafe"
	"weak"
)

// An entry finds a value for as long as somebody holds it.
type entry struct {
	first  weak.Pointer[byte]
	length int
}

var (
	seed = maphash.MakeSeed()

	mu      sync.Mutex
	entries = map[uint64]entry{} // by the hash of the value
)

// Bytes returns a value that is equal to b, and may be shared. Neither may be modified afterwards.
func Bytes(b []byte) []byte {
	if len(b) == 0 {
		return b
	}
	hash := maphash.Bytes(seed, b)
	mu.Lock()
	defer mu.Unlock()
	if held := entries[hash].value(); bytes.Equal(held, b) {
		return held
	}
	entries[hash] = entry{weak.Make(&b[0]), len(b)}
	runtime.AddCleanup(&b[0], forget, hash)
	return b
}

func (e entry) value() []byte {
	first := e.first.Value()
	if first == nil {
		return nil
	}
	return unsafe.Slice(first, e.length)
}

func forget(hash uint64) {
	mu.Lock()
	defer mu.Unlock()
	if entries[hash].value() == nil { // or else an equal value has taken its place
		delete(entries, hash)
	}
}
