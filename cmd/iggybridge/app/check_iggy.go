package app

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/client"
)

// checkIggy asks each node on its own, since a client of them all would hide one that fails.
func (c *checklist) checkIggy(ctx context.Context, s *setup) (logID string) {
	for _, node := range s.iggy.Nodes {
		cfg := s.iggy
		cfg.Nodes = []string{node}
		page, err := readHead(ctx, cfg)
		switch {
		case err != nil:
			err = errors.New(strings.TrimPrefix(s.withDoubts(err).Error(), "iggy "+node+": "))
		case page.Status != iggy.OK:
			err = fmt.Errorf("it answers %s: wait until it has joined its cluster", page.Status)
		case logID != "" && page.LogID != logID:
			err = errors.New("it has another history than the nodes above: list the nodes of one cluster in BRIDGE_IGGY_URL")
		}
		if err != nil {
			c.report("iggy "+node, err)
			continue
		}
		logID = page.LogID
		c.report(fmt.Sprintf("iggy %s: logged in and read log %s at op %d", node, page.LogID, page.HeadOp), nil)
	}
	return logID
}

func readHead(ctx context.Context, cfg client.Config) (iggy.Page, error) {
	iggyClient, err := client.NewClient(cfg)
	if err != nil {
		return iggy.Page{}, err
	}
	defer iggyClient.Close()
	return iggyClient.Reader().Read(ctx, iggy.Query{From: iggy.Latest, Limit: 1})
}
