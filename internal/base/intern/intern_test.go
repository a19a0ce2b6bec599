package intern

import (
	"bytes"
	"runtime"
	"testing"

	"iggybridge/internal/test/testbed"
)

func TestEqualValuesAreSharedForAsLongAsOneIsHeld(t *testing.T) {
	value := func(c byte) []byte { return bytes.Repeat([]byte{c}, 100) }
	first := Bytes(value('a'))
	runtime.GC()
	if again := Bytes(value('a')); &again[0] != &first[0] {
		t.Error("an equal value is not shared")
	}
	if other := Bytes(value('b')); !bytes.Equal(other, value('b')) {
		t.Errorf("got %s for another value", other)
	}
	testbed.Eventually(t, "the values are forgotten", func() bool {
		runtime.GC()
		mu.Lock()
		defer mu.Unlock()
		return len(entries) == 0
	})
}
