package app

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"iggybridge/connector/entity"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/client"
	"iggybridge/connector/pipeline"
	"iggybridge/internal/base/quote"
)

// checkStreams only warns of an entry of STREAMS that matches nothing, since its stream may be yet to come.
func (c *checklist) checkStreams(ctx context.Context, s *setup) {
	if iggyFailed := c.logID == ""; iggyFailed {
		return
	}
	streamNames := sync.OnceValues(func() ([]string, error) { return listStreams(ctx, s.iggy) })
	for _, o := range s.outputs {
		route, isRoute := o.producer.(*routeProducer)
		if !isRoute || len(route.config.Scope.Streams) == 0 {
			continue
		}
		what := o.name + ": streams"
		names, err := streamNames()
		if err != nil {
			c.warn(what, "cannot tell whether STREAMS matches any: %v", err)
			continue
		}
		for _, pattern := range route.config.Scope.Streams {
			entry := entity.Scope{Streams: []string{pattern}}
			if !slices.ContainsFunc(names, entry.HasStream) {
				c.warn(what, "%s in STREAMS matches no stream at present: check its spelling and letter case", quote.Mention(pattern))
			}
		}
	}
}

func listStreams(ctx context.Context, cfg client.Config) (names []string, err error) {
	iggyClient, err := client.NewClient(cfg)
	if err != nil {
		return nil, err
	}
	defer iggyClient.Close()
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	snapshot, err := pipeline.TakeSnapshot(ctx, iggyClient.Reader(), iggy.Streams)
	if err != nil {
		return nil, err
	}
	for item := range snapshot.State.Items(iggy.Streams, "") {
		var stream struct{ Name string }
		if err := json.Unmarshal(item.Raw, &stream); err != nil {
			return nil, err
		}
		names = append(names, stream.Name)
	}
	return names, nil
}
