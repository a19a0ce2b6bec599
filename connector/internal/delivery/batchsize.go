package delivery

import "time"

// The bounds on the bodies of one commit, unless it has a single one.
const (
	smallestBatch = 2 << 10
	firstBatch    = 32 << 10
	largestBatch  = 1 << 20
)

// A batchSizer fits batches to the link: large ones are efficient, but the
// lease is not renewed while one is under way.
type batchSizer struct {
	limit, largest int
	// goal is how much longer than the quickest a commit may take. What every
	// commit costs, such as round trips, no smaller batch can save.
	goal, quickest time.Duration
}

func newBatchSizer(lease time.Duration, largest int) batchSizer {
	return batchSizer{limit: firstBatch, largest: largest, goal: min(lease/4, time.Second)}
}

func (b *batchSizer) stored(size int, took time.Duration) {
	if b.quickest == 0 || took < b.quickest || b.limit == smallestBatch {
		b.quickest = took
	}
	switch extra := took - b.quickest; {
	case extra > b.goal:
		b.limit = max(int(float64(min(size, b.limit))*float64(b.goal)/float64(extra)), b.limit/8, smallestBatch)
	case extra < b.goal/2 && (size > b.limit/2 || b.limit < firstBatch):
		b.limit = min(2*b.limit, b.largest)
	}
}

func (b *batchSizer) failed(size int) { b.limit = max(min(size, b.limit)/4, smallestBatch) }
