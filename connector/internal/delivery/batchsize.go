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
	// limit is the most bytes of the next batch. It grows up to largest.
	limit, largest int
	// quickest stands for what every commit costs, such as round trips, which no smaller batch can save.
	quickest time.Duration
	// goal is how much longer than the quickest a commit may take.
	goal time.Duration
}

func newBatchSizer(lease time.Duration, largest int) batchSizer {
	return batchSizer{limit: firstBatch, largest: largest, goal: min(lease/4, time.Second)}
}

func (b *batchSizer) stored(size int, took time.Duration) {
	cannotShrink := b.limit == smallestBatch
	if b.quickest == 0 || took < b.quickest || cannotShrink {
		b.quickest = took
	}
	extra := took - b.quickest
	// A batch far below the limit says nothing about a larger one.
	mayGrow := size > b.limit/2 || b.limit < firstBatch
	switch {
	case extra > b.goal:
		meetsGoal := int(float64(min(size, b.limit)) * float64(b.goal) / float64(extra))
		b.limit = max(meetsGoal, b.limit/8, smallestBatch)
	case extra < b.goal/2 && mayGrow:
		b.limit = min(2*b.limit, b.largest)
	}
}

func (b *batchSizer) failed(size int) {
	b.limit = max(min(size, b.limit)/4, smallestBatch)
}
