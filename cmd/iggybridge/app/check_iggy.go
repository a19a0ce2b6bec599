package app

import (
	"context"
	"errors"
	"fmt"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/client"
)

// checkIggy asks each node on its own, since a client of them all would hide one that fails.
func (c *checklist) checkIggy(ctx context.Context, s *setup) {
	for _, node := range s.iggy.Nodes {
		page, ahead, err := readHead(ctx, s.iggy, node)
		if err == nil {
			err = c.vetHead(page)
		}
		if err != nil {
			c.report("iggy "+node, s.withPasswordHints(err))
			continue
		}
		c.logID = page.LogID
		c.report(fmt.Sprintf("iggy %s: logged in and read log %s at op %d", node, page.LogID, page.HeadOp), nil)
		c.checkClock(node, ahead)
	}
}

// checkClock warns of a skew, which the gaps and moments of history feel.
func (c *checklist) checkClock(node string, ahead time.Duration) {
	const harmless = 1500 * time.Millisecond
	if ahead.Abs() < harmless {
		return
	}
	side := "ahead of"
	if ahead < 0 {
		side = "behind"
	}
	c.warn("iggy "+node, "its clock is at least %s %s this host's, and with such a skew history's gaps are wider: synchronize both",
		ahead.Abs().Truncate(time.Second), side)
}

func (c *checklist) vetHead(page iggy.Page) error {
	if page.Status != iggy.OK {
		return fmt.Errorf("it answers %s: wait until it has joined its cluster", page.Status)
	}
	if c.logID != "" && page.LogID != c.logID {
		return errors.New("it has another history than the nodes above: list the nodes of one cluster in BRIDGE_IGGY_URL")
	}
	return nil
}

// readHead asks one node, and says how far its clock is ahead. Its error does not name the node.
func readHead(ctx context.Context, cfg client.Config, node string) (_ iggy.Page, ahead time.Duration, _ error) {
	cfg.Nodes = []string{node}
	iggyClient, err := client.NewClient(cfg)
	if err != nil {
		return iggy.Page{}, 0, err
	}
	defer iggyClient.Close()
	page, err := iggyClient.Reader().Read(ctx, iggy.Query{From: iggy.Latest, Limit: 1})
	if failed, ok := errors.AsType[*client.NodeError](err); ok {
		return iggy.Page{}, 0, failed.Err
	}
	return page, iggyClient.ClockAhead(), err
}
