package app

import (
	"context"
	"fmt"
	"io"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/pipeline"
	"iggybridge/internal/inspect"
)

// A sinkProducer feeds a sink from Iggy, through a pipeline.
type sinkProducer struct {
	setup  *setup
	output *output
}

func (p *sinkProducer) newWorker(b *bridge, dest connector.Destination) (worker, error) {
	cfg := p.setup.config.Pipeline
	cfg.Name = p.output.name
	return pipeline.New(b.newSource(), dest, cfg)
}

func (p *sinkProducer) verify(ctx context.Context, scan inspect.Scan, server connector.Source, out io.Writer) (int, error) {
	if p.output.holdsState() {
		groups := p.setup.config.Pipeline.Groups.WithParents()
		return inspect.VerifyState(ctx, scan, server, groups, out)
	}
	check := checkOf(p.setup.config.Trust)
	if check == nil {
		return inspect.VerifyEvents(ctx, scan, server, out)
	}
	differences, err := inspect.VerifyEvents(ctx, scan.Strict(check), server, out)
	if err == nil {
		_, err = fmt.Fprintln(out, "signatures: all are by a trusted key")
	}
	return differences, err
}

func (p *sinkProducer) tail(ctx context.Context, scan inspect.Scan, out io.Writer) error {
	if p.output.holdsState() {
		return inspect.TailState(ctx, scan, out)
	}
	return inspect.TailEvents(ctx, scan, out)
}

func (p *sinkProducer) check(ctx context.Context, c *checklist, passed bool) bool {
	if passed && p.output.carriesFeed {
		p.checkRetention(ctx, c)
		p.checkLeftovers(ctx, c)
	}
	return passed
}

// A retainingSink can ask its broker how long events are kept.
type retainingSink interface {
	Retention(context.Context) (time.Duration, error)
}

// checkRetention warns if the feed would at times hold no snapshot.
func (p *sinkProducer) checkRetention(ctx context.Context, c *checklist) {
	cfg := p.setup.config.Pipeline
	sink, ok := p.output.sink.(retainingSink)
	isJob := !cfg.Until.IsZero()
	if !ok || cfg.RebuildWithinRetention || isJob {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	kept, err := sink.Retention(ctx)
	if err != nil {
		return
	}
	saved, _ := p.output.readCheckpoint(ctx) // the next check names a failure
	if yetToBeCreated := kept == 0 && !saved.Exists(); yetToBeCreated {
		kept = p.setup.config.Retention
	}
	if kept > 0 && kept <= cfg.RebuildInterval {
		c.warn(p.output.name+": retention", "it keeps events for %s, and BRIDGE_REBUILD_INTERVAL is %s, so the last snapshot will age out "+
			"and a new consumer will find none: unset the interval, or raise the retention", kept, cfg.RebuildInterval)
	}
}

func (p *sinkProducer) vetCheckpoint(ctx context.Context, c *checklist, saved checkpoint.Checkpoint) error {
	owner := checkpoint.Owner{Source: p.setup.config.Pipeline.Source}
	if err := owner.Check(saved); err != nil {
		return err
	}
	p.warnOfIgnoredStart(c, saved)
	bothKnown := c.logID != "" && saved.Position.LogID != ""
	if bothKnown && saved.Position.LogID != c.logID {
		return p.vetOtherHistory(ctx, c, saved.Position.LogID)
	}
	return nil
}

func (p *sinkProducer) warnOfIgnoredStart(c *checklist, saved checkpoint.Checkpoint) {
	s := p.setup
	startIsGiven := s.reader.Given(&s.config.Start) || s.reader.Given(&s.config.Since)
	if !startIsGiven || !p.output.carriesFeed {
		return
	}
	cure := "use another BRIDGE_STATE_DIR, or run iggybridge checkpoint reset " + p.output.name
	if p.output.isAudited() { // after a reset it would go on from its own last event
		cure = "use a new topic or stream"
	}
	c.warn(p.output.name+": start", "the checkpoint wins over BRIDGE_START and BRIDGE_SINCE, and is at op %d: to start afresh, %s", saved.Position.Done, cure)
}

// vetOtherHistory is for a checkpoint of another log than the one that Iggy has.
func (p *sinkProducer) vetOtherHistory(ctx context.Context, c *checklist, savedLogID string) error {
	holder, err := p.setup.liveHolder(ctx, p.output)
	if err != nil {
		return err
	}
	if holder != "" {
		return fmt.Errorf("its holder %s is alive and follows the log %s, so this Iggy is another cluster: "+
			"give this bridge its own BRIDGE_CLUSTER, or correct BRIDGE_IGGY_URL", holder, savedLogID)
	}
	if p.setup.config.Pipeline.StopOnReset {
		return fmt.Errorf("it is of the log %s, which is not Iggy's, and BRIDGE_ON_RESET is stop: set that to rebuild if this is the right Iggy", savedLogID)
	}
	c.warn(p.output.name+": history", "the checkpoint is of the log %s, which is not Iggy's, so the bridge will publish a reset: "+
		"if this Iggy is another cluster, set BRIDGE_CLUSTER", savedLogID)
	return nil
}

// afterReset has nothing to do: the next start tells consumers what they need to know.
func (p *sinkProducer) afterReset(context.Context) error { return nil }
