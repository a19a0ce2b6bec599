package truth

import (
	"slices"
	"strings"

	"iggybridge/connector/iggy/iggytest"
)

// JudgeFeed checks that each epoch admits to what is missing, and counts the feed's situations.
func (r *Report) JudgeFeed(tape *Tape) {
	// accounted holds the records that the feed has published, summed up in a snapshot, or called lost.
	var accounted []iggytest.Record
	for i, epoch := range epochsOf(tape.entries) {
		first := epoch[0]
		reached := recordsReached(epoch)
		missing := tape.missingGroups(accounted, reached, epoch)
		accounted = reached

		unannounced := epoch
		if first.is("change") {
			r.judgeRescue(tape, first, missing)
			unannounced = epoch[1:]
		} else if i > 0 && !covers(first.Data.Lost, missing) { // the first snapshot promises nothing of earlier history
			r.fail(markerAdmitsLoss, "changes of %v are missing before %s", missing, first.body)
		}
		for _, e := range unannounced {
			if e.Reason != nil || e.Groups != nil || e.Lost != nil {
				r.fail(rescueIsAnnounced, "this opens no rescue: %s", e.body)
			}
		}
	}
	r.countSituations(tape)
}

func (r *Report) judgeRescue(tape *Tape, first *entry, missing []string) {
	if first.Reason == nil || first.Groups == nil || first.Lost == nil {
		r.fail(rescueIsAnnounced, "an attribute is absent: %s", first.body)
		return
	}
	groups, lost := commaList(*first.Groups), commaList(*first.Lost)
	namesTheFeedsGroups := covers(groups, tape.Groups) && covers(tape.Groups, groups)
	if *first.Reason == "" || !namesTheFeedsGroups || !covers(groups, lost) {
		r.fail(rescueIsAnnounced, "the feed carries %v, so an attribute is wrong: %s", tape.Groups, first.body)
	}
	if !covers(lost, missing) {
		r.fail(rescueAdmitsLoss, "changes of %v are missing before or after %s", missing, first.body)
	}
}

func epochsOf(entries []*entry) (epochs [][]*entry) {
	for i, e := range entries {
		if i == 0 || e.Epoch != entries[i-1].Epoch {
			epochs = append(epochs, nil)
		}
		last := len(epochs) - 1
		epochs[last] = append(epochs[last], e)
	}
	return epochs
}

// recordsReached returns the server's records up to an epoch's last change or, if it has none, its snapshot.
func recordsReached(epoch []*entry) []iggytest.Record {
	for _, e := range slices.Backward(epoch) {
		if e.record != nil {
			return e.history.Records[:e.index+1]
		}
	}
	marker := epoch[0]
	records := marker.history.Records
	if end := slices.IndexFunc(records, func(r iggytest.Record) bool { return r.Op > marker.Data.Op }); end >= 0 {
		return records[:end]
	}
	return records
}

// missingGroups lists the carried groups of the records that an epoch passes over, and of those that a restore or a wipe undid.
func (t *Tape) missingGroups(accounted, reached []iggytest.Record, epoch []*entry) (missing []string) {
	shared := 0
	for shared < min(len(accounted), len(reached)) && accounted[shared].Checksum == reached[shared].Checksum {
		shared++
	}
	published := map[string]bool{}
	for _, e := range epoch {
		if e.record != nil {
			published[string(e.record.Raw)] = true
		}
	}
	for _, record := range slices.Concat(accounted[shared:], reached[shared:]) {
		if t.carries(record.Group) && !published[string(record.Raw)] {
			missing = append(missing, record.Group)
		}
	}
	slices.Sort(missing)
	return slices.Compact(missing)
}

func commaList(list string) []string {
	if list == "none" {
		return nil
	}
	return strings.Split(list, ",")
}

func covers(set, subset []string) bool {
	return !slices.ContainsFunc(subset, func(member string) bool { return !slices.Contains(set, member) })
}
