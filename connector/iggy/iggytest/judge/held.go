package judge

import "time"

// checkHeld judges the gaps that a start marker announces: Iggy must have dropped what is missing in them.
// The bridge rescues before it sends the marker, so whatever every node still held at that time, it could have read.
func (c *consumer) checkHeld(marker *event, gaps []move) error {
	if marker.reason == "reset" {
		return nil
	}
	sent, _ := time.Parse(time.RFC3339Nano, marker.time) // checkForm has seen to that
	for _, gap := range gaps {
		if gap.missed == 0 {
			continue
		}
		sameHistory := gap.from.LogID == gap.to.LogID && gap.from.shared(gap.to.history) >= gap.from.passed
		if !sameHistory {
			continue // after a restore, nothing follows on from where the feed was
		}
		resourceOp, activityOp := gap.to.EvictedBy(sent)
		first := gap.from.passed
		due := gap.missed & marker.selection()
		if max(resourceOp, activityOp) >= max(c.wholeUpTo, 1) {
			// No cursor into both rings has survived, and a query of the resource ring can name only the known groups.
			first = max(first, gap.to.afterOp(resourceOp).passed)
			due &= resource & known
		}
		if skipped := gap.to.groupsIn(first, gap.to.passed) & due; skipped != 0 {
			return marker.breaks(ErrSkipped, "records of %v are missing between ops %d and %d, but resource records were evicted only up to op %d, "+
				"and activity records up to op %d", skipped, gap.from.lastOp(), gap.to.lastOp(), resourceOp, activityOp)
		}
	}
	return nil
}
