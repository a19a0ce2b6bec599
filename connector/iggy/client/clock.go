package client

import (
	"net/http"
	"time"
)

// ClockAhead returns by how much, at least, the first node's clock is ahead of this host's, or behind if negative.
// It goes by the Date header of the last answer, and is zero if there was none.
func (c *Client) ClockAhead() time.Duration { return time.Duration(c.nodes[0].clockAhead.Load()) }

// compareClocks takes the headers of an answer that has just come.
// Its date is cut to the second, and is from some time since it was asked for.
func (n *node) compareClocks(header http.Header, asked time.Time) {
	date, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		return
	}
	least := time.Until(date)
	most := date.Add(time.Second).Sub(asked)
	// Only what is certain counts, so that a slow answer is not taken for a skew.
	ahead := min(max(least, 0), most)
	n.clockAhead.Store(int64(ahead))
}
