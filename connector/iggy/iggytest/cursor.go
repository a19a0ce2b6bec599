package iggytest

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	cursorPrefix    = "mc1_"
	cursorSize      = 16 + 8 + 16 + 4
	tokenPrefix     = "cs1_"
	tokenHeaderSize = cursorSize + 8 + 1 + 1 + 2
)

var (
	errCursor    = errors.New("malformed cursor")
	errPageToken = errors.New("malformed page token")

	le = binary.LittleEndian
)

type uint128 struct{ hi, lo uint64 }

func (u uint128) String() string { return fmt.Sprintf("%016x%016x", u.hi, u.lo) }

func (u uint128) appendTo(b []byte) []byte { return le.AppendUint64(le.AppendUint64(b, u.lo), u.hi) }

func readUint128(b []byte) uint128 { return uint128{lo: le.Uint64(b), hi: le.Uint64(b[8:])} }

// cursor names a record of a log, or with op 0 the start of that log.
type cursor struct {
	logID    uint128
	op       uint64
	checksum uint128
	ordinal  uint32
}

func (c cursor) compare(r *Record) int {
	return cmp.Or(cmp.Compare(c.op, r.Op), cmp.Compare(c.ordinal, r.Ordinal))
}

func (c cursor) bytes() []byte {
	b := le.AppendUint64(c.logID.appendTo(nil), c.op)
	return le.AppendUint32(c.checksum.appendTo(b), c.ordinal)
}

func (c cursor) String() string {
	return cursorPrefix + base64.RawURLEncoding.EncodeToString(c.bytes())
}

func parseCursor(text string) (cursor, error) {
	b := decodeText(text, cursorPrefix)
	if len(b) != cursorSize {
		return cursor{}, errCursor
	}
	return readCursor(b)
}

func readCursor(b []byte) (cursor, error) {
	c := cursor{logID: readUint128(b), op: le.Uint64(b[16:]), checksum: readUint128(b[24:]), ordinal: le.Uint32(b[40:])}
	if c.op == 0 && c != (cursor{logID: c.logID}) {
		return cursor{}, errCursor
	}
	return c, nil
}

// decodeText returns nil unless text is the prefix and then canonical, unpadded base64url.
func decodeText(text, prefix string) []byte {
	b, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(text, prefix))
	if err != nil || prefix+base64.RawURLEncoding.EncodeToString(b) != text {
		return nil
	}
	return b
}

// pageToken names the last item that a listing of the current state has returned.
type pageToken struct {
	anchor cursor
	head   uint64
	mask   uint8
	group  group
	key    key
}

func (t pageToken) String() string {
	k := swapIDs(t.group, []byte(t.key))
	if t.group == tokens {
		k = slices.Insert(k, idSize, byte(len(k)-idSize))
	}
	b := append(le.AppendUint64(t.anchor.bytes(), t.head), t.mask, byte(t.group))
	b = append(le.AppendUint16(b, uint16(len(k))), k...)
	return tokenPrefix + base64.RawURLEncoding.EncodeToString(b)
}

func parsePageToken(text string) (pageToken, error) {
	b := decodeText(text, tokenPrefix)
	if len(b) < tokenHeaderSize {
		return pageToken{}, errPageToken
	}
	anchor, err := readCursor(b)
	if err != nil {
		return pageToken{}, errPageToken
	}
	rest := b[cursorSize:]
	k := b[tokenHeaderSize:]
	t := pageToken{anchor: anchor, head: le.Uint64(rest), mask: rest[8], group: group(rest[9])}
	inMask := (selection(t.mask) << 1).has(t.group)
	keySize := int(le.Uint16(rest[10:]))
	if t.head < anchor.op || !inMask || keySize != len(k) || !keyFits(t.group, k) {
		return pageToken{}, errPageToken
	}
	if t.group == tokens {
		k = slices.Delete(k, idSize, idSize+1)
	}
	t.key = key(swapIDs(t.group, k))
	return t, nil
}

// idWidths gives the size of each number in a group's key.
var idWidths = [groupCount][]int{
	streams:        {idSize},
	topics:         {idSize, idSize},
	partitions:     {idSize, idSize},
	consumerGroups: {idSize, idSize, idSize},
	members:        {idSize, idSize, idSize, idSize},
	users:          {idSize},
	tokens:         {idSize},
	sessions:       {8},
}

func keyFits(g group, k []byte) bool {
	size := 0
	for _, width := range idWidths[g] {
		size += width
	}
	if g == tokens { // then a name, after its length
		return len(k) > size+1 && int(k[size]) == len(k)-size-1
	}
	return len(k) == size
}

// swapIDs turns the numbers of a key from the big-endian form that sorts to the little-endian form of a token, or back.
func swapIDs(g group, k []byte) []byte {
	rest := k
	for _, width := range idWidths[g] {
		slices.Reverse(rest[:width])
		rest = rest[width:]
	}
	return k
}
