package console

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"iggybridge/internal/admin"
)

const (
	// peekTime is how long a pulse waits for the broker. The script waits twice as long for the pulse.
	peekTime = 3 * time.Second
	// liveLag is the lag from which a page no longer calls itself live.
	liveLag = 10 * time.Second
)

// A pulse is what every open page asks for each second. Without an answer, it shows that it is stale.
type pulse struct {
	// Now is the bridge's time, as the viewer would type it.
	Now string `json:"now"`
	// Warning says why the feed may lack the latest changes. It is empty while all is well.
	Warning string `json:"warning"`
	// Cause is the problem of the feed's sink. Its wording varies too much to be read out with the warning.
	Cause string `json:"cause"`
	// End is the offset at which the feed ends, if that is known. It tells a page when to load again.
	End *int64 `json:"end"`
}

// pulseOf goes by the status of the feed's sink, which a standby has too.
func (c *console) pulseOf(status admin.Status, now time.Time) pulse {
	p := pulse{Now: longTime(now)}
	for _, sink := range status.Sinks {
		isCurrent := sink.Ready && sink.Lag < liveLag
		if sink.Name != c.cfg.FeedSink || isCurrent {
			continue
		}
		p.Warning = "The feed may lack the latest changes."
		if !sink.CompleteAt.IsZero() {
			p.Warning = "The feed may lack the changes after " + longTime(sink.CompleteAt.In(now.Location())) + "."
		}
		p.Cause = sentence(sink.Problem)
	}
	return p
}

func (c *console) servePulse(w http.ResponseWriter, r *http.Request) {
	if !c.admits(r) {
		signInFirst.writeText(w)
		return
	}
	end, err := c.feedEnd(r.Context())
	p := c.pulseOf(c.cfg.Status(), time.Now().In(zoneOf(r)))
	switch {
	case err == nil:
		p.End = &end
	case !errors.Is(err, errNoFeed):
		p.Warning = "The feed cannot be read from the broker. " + p.Warning
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(p) // it fails only if the client has gone
}

func (c *console) feedEnd(ctx context.Context) (end int64, err error) {
	if c.cfg.Feed == nil {
		return 0, errNoFeed
	}
	ctx, cancel := context.WithTimeout(ctx, peekTime)
	defer cancel()
	err = c.peeks.run(ctx, func() (err error) {
		_, end, err = c.cfg.Feed.Offsets(ctx)
		return err
	})
	return end, err
}
