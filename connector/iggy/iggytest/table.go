package iggytest

import (
	"encoding/binary"
	"iter"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
)

const (
	idSize       = 4
	maxChunkSize = 512
)

// key orders the entities of a group. It is a path of big-endian ids, so an owner's key is a prefix of all that it owns.
type key string

const root key = ""

func (k key) child(id uint32) key { return key(binary.BigEndian.AppendUint32([]byte(k), id)) }

// row is an entity with its item, encoded once. It never changes.
type row struct {
	entity  entity
	group   group
	key     key
	subject string
	item    []byte
}

// table keeps rows in key order, in short chunks so that an insert stays cheap among a million.
type table struct {
	chunks [][]*row // none is empty
	size   int
}

// locate returns where k is, or where it would be inserted.
func (t *table) locate(k key) (chunk, i int, found bool) {
	if t.size == 0 {
		return 0, 0, false
	}
	chunk = sort.Search(len(t.chunks)-1, func(c int) bool { return t.chunks[c+1][0].key > k })
	i, found = slices.BinarySearchFunc(t.chunks[chunk], k, func(r *row, k key) int {
		return strings.Compare(string(r.key), string(k))
	})
	return chunk, i, found
}

func (t *table) get(k key) *row {
	if c, i, found := t.locate(k); found {
		return t.chunks[c][i]
	}
	return nil
}

// put stores r and returns the row that it replaces, if any.
func (t *table) put(r *row) (old *row) {
	c, i, found := t.locate(r.key)
	if found {
		old = t.chunks[c][i]
		t.chunks[c][i] = r
		return old
	}
	if t.size == 0 {
		t.chunks = [][]*row{nil}
	}
	t.size++
	t.chunks[c] = slices.Insert(t.chunks[c], i, r)
	if rows := t.chunks[c]; len(rows) > maxChunkSize {
		half := len(rows) / 2
		t.chunks = slices.Replace(t.chunks, c, c+1, rows[:half:half], rows[half:])
	}
	return nil
}

func (t *table) remove(k key) {
	c, i, found := t.locate(k)
	if !found {
		return
	}
	t.size--
	t.chunks[c] = slices.Delete(t.chunks[c], i, i+1)
	if len(t.chunks[c]) == 0 {
		t.chunks = slices.Delete(t.chunks, c, c+1)
	}
}

// from yields the rows whose key is k or later.
func (t *table) from(k key) iter.Seq[*row] {
	return func(yield func(*row) bool) {
		c, i, _ := t.locate(k)
		for ; c < len(t.chunks); c, i = c+1, 0 {
			for _, r := range t.chunks[c][i:] {
				if !yield(r) {
					return
				}
			}
		}
	}
}

// under returns the rows whose key starts with owner.
func (t *table) under(owner key) []*row {
	var rows []*row
	for r := range t.from(owner) {
		if !strings.HasPrefix(string(r.key), string(owner)) {
			break
		}
		rows = append(rows, r)
	}
	return rows
}

// freeID returns an id that is unused under owner: the lowest, unless the first few dozen are all taken.
func (t *table) freeID(owner key) uint32 {
	const searchedInFull = 64
	free := func(id int) bool { return t.get(owner.child(uint32(id))) == nil }
	for id := range searchedInFull {
		if free(id) {
			return uint32(id)
		}
	}
	end := searchedInFull
	for !free(end) {
		end *= 2
	}
	return uint32(sort.Search(end, free))
}

func (t *table) random(rng *rand.Rand) *row {
	if t.size == 0 {
		return nil
	}
	return oneOf(rng, oneOf(rng, t.chunks...)...)
}

// state is every entity, by group.
type state [groupCount]table

func (s *state) clone() *state {
	c := *s
	for g := range c {
		c[g].chunks = slices.Clone(c[g].chunks)
		for i, rows := range c[g].chunks {
			c[g].chunks[i] = slices.Clone(rows)
		}
	}
	return &c
}
