package app

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
)

// stepTimeout bounds each step that a command takes against a broker, such as all the checks of one sink.
const stepTimeout = 30 * time.Second

func (p Program) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Try every connection, permission and destination, without writing",
		Long: "Try each setting, Iggy node, broker, permission, destination and checkpoint, and print the cure for\n" +
			"each failure. It writes nothing, and does not disturb a running bridge. It exits with 1 if a check fails.",
		Args: cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object with all the results")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return p.check(cmd.Context(), *asJSON) }
	return cmd
}

func (p Program) check(ctx context.Context, asJSON bool) error {
	list := &checklist{OK: true, quiet: asJSON}
	s, err := p.load(needs{warnings: list})
	if err != nil && asJSON {
		list.report("settings", err)
		return errors.Join(err, list.printJSON())
	}
	if err != nil {
		return err
	}
	list.checkAll(ctx, s)
	s.close() // before the list is printed, since a sink may warn as it closes
	if asJSON {
		if err := list.printJSON(); err != nil {
			return err
		}
	}
	if !list.OK {
		return errReported
	}
	return nil
}

func (c *checklist) checkAll(ctx context.Context, s *setup) {
	c.checkSettings(s)
	c.checkKeys(s)
	c.checkIggy(ctx, s)
	c.checkHost(ctx, s)
	for _, o := range s.outputs {
		c.checkOutput(ctx, s, o)
	}
	c.checkStreams(ctx, s)
}

// checkSettings fails on a likely typo, which the bridge only warns of: a variable may be meant for another program.
func (c *checklist) checkSettings(s *setup) {
	for _, unknown := range s.unknowns() {
		if unknown.Meant != "" {
			c.report("settings", errors.New(unknown.String()))
		} else {
			c.warn("settings", "%s", unknown)
		}
	}
	for _, warning := range s.reader.Warnings() {
		c.warn("settings", "%s", warning)
	}
	if c.OK {
		c.report("settings", nil)
	}
}

// checkKeys warns of a signing key that the trusted keys lack. A bad key file has already failed as a setting.
func (c *checklist) checkKeys(s *setup) {
	signing, listed := s.config.Pipeline.Keys, s.config.TrustedKeys
	if signing == nil {
		return
	}
	const sample = `{"id":"check"}`
	if listed != nil && listed.Check(signing.Sign([]byte(sample))) != nil {
		c.warn("signing key", "BRIDGE_TRUSTED_KEYS_FILE lacks its public half, so readers with that file will refuse new events: "+
			"add what openssl pkey -pubout prints for it")
		return
	}
	c.report("signing key", nil)
}

func (c *checklist) checkOutput(ctx context.Context, s *setup, o *output) {
	passed := c.checkSink(ctx, s, o)
	passed = o.producer.check(ctx, c, passed)
	if o.usesFile() {
		c.report(o.name+": checkpoint file", c.tryCheckpoint(ctx, o))
		return
	}
	if _, shown := o.checkpointKeeper(); passed && shown {
		c.report(o.name+": checkpoint", c.tryCheckpoint(ctx, o))
	}
}

func (c *checklist) checkSink(ctx context.Context, s *setup, o *output) (passed bool) {
	checker, ok := o.sink.(Checker)
	if !ok {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	passed = true
	checker.Check(ctx, o.sinkKeepsCheckpoint(), func(what string, err error) {
		passed = passed && err == nil
		c.report(o.name+": "+what, s.withPasswordHints(err))
	})
	return passed
}

// tryCheckpoint returns why the bridge could not read the checkpoint, or would not go on from it.
func (c *checklist) tryCheckpoint(ctx context.Context, o *output) error {
	saved, err := o.readCheckpoint(ctx)
	if saved.Unproven {
		c.warn(o.name+": signature", "the checkpoint is not signed by a trusted key, so this bridge would tell consumers of a gap: that is expected "+
			"when signing is turned on. If the key was replaced, add the public half of the old one to BRIDGE_TRUSTED_KEYS_FILE")
	}
	if err != nil || !saved.Exists() {
		return err
	}
	return o.producer.vetCheckpoint(ctx, c, saved)
}
