package history

import (
	"cmp"
	"context"

	"iggybridge/connector/event"
	"iggybridge/connector/feed"
	"iggybridge/connector/signature"
)

// FromFile indexes a file, notes what it covers, and returns f reading from it.
// With a check, an answer fails at an event that does not pass it.
func (f Feed) FromFile(ctx context.Context, file *feed.File, check feed.Check) (Feed, error) {
	var (
		extent                      feed.Extent
		counted, strays, firstStray int64
		// rescue is the last epoch in which the bridge itself may have published old changes again.
		rescue   string
		isSigned bool
	)
	err := file.Index(ctx, nil, func(line *feed.Line) error {
		isSigned = isSigned || signature.Of(line.Bytes) != ""
		if line.Opens().Reason == event.DestinationLost {
			rescue = line.Epoch
		}
		if !line.Place.Ignored() {
			counted++
			extent.Add(&line.Stored)
		} else if !line.IsRepeat && line.Epoch != rescue {
			strays++
			firstStray = cmp.Or(firstStray, line.Number)
		}
		return nil
	})
	if err != nil {
		return Feed{}, err
	}
	if onlyRoutes := counted == 0 && strays > 0; onlyRoutes {
		return Feed{}, refuseFileOfRoute()
	}
	if counted == 0 {
		return Feed{}, &Refusal{Reason: "the file holds no event: give it what export prints"}
	}
	f.note("The file covers %s.", extent.Describe(f.zone()))
	if strays > 0 {
		f.note("Lines that are out of order or of another feed were passed over, %d in all, from line %d on: "+
			"concatenate the exports of one feed, oldest first.", strays, firstStray)
	}
	switch {
	case check != nil:
		f.note("Only the signatures that this answer rests on are checked: verify --file checks them all, and proves what the file covers.")
	case isSigned: // nothing else would show a mistyped BRIDGE_TRUSTED_KEYS_FILE, since a file needs no other setting
		f.note("Its signatures are not checked: set BRIDGE_TRUSTED_KEYS_FILE to the bridge's public key.")
	}
	f.Reader = feed.Strict(file, check)
	f.isFile = true
	return f, nil
}

func refuseFileOfRoute() error {
	return &Refusal{Reason: "the file holds a route's events, and history is read from the feed's: give it what export prints"}
}

// endOfFile stands in for the present in an answer from a file.
const endOfFile = "the file's end"

// named returns a moment as this feed's answers name it.
func (f Feed) named(m Moment) Moment {
	m.inFile = f.isFile
	return m
}
