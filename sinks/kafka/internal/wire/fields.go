package wire

import "encoding/binary"

// nullField is the length of a key or value that is null.
const nullField = -1

// A fieldReader reads fields. After running out of bytes it returns zeros and keeps the error.
type fieldReader struct {
	rest []byte
	err  error
}

func (f *fieldReader) fail() {
	f.rest = nil
	f.err = errMalformed
}

func (f *fieldReader) take(n int64) []byte {
	if n < 0 || n > int64(len(f.rest)) {
		f.fail()
		return nil
	}
	taken := f.rest[:n]
	f.rest = f.rest[n:]
	return taken
}

func (f *fieldReader) skip(n int64) { f.take(n) }

// fixed reads a signed big-endian number of size bytes.
func (f *fieldReader) fixed(size int64) int64 {
	var wide [8]byte
	copy(wide[:], f.take(size))
	return int64(binary.BigEndian.Uint64(wide[:])) >> (64 - 8*size)
}

func (f *fieldReader) errorCode() error { return errorOf(int16(f.fixed(2))) }

func (f *fieldReader) varint() int64 {
	value, size := binary.Varint(f.rest)
	if size <= 0 {
		f.fail()
		return 0
	}
	f.skip(int64(size))
	return value
}

// field reads bytes behind their length. It returns nil for a null.
func (f *fieldReader) field() []byte {
	size := f.varint()
	if size == nullField {
		return nil
	}
	return f.take(size)
}
