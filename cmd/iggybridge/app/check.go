package app

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"iggybridge/checkpoint"
	"iggybridge/connector"
)

// checkTimeout bounds all the checks of one sink.
const checkTimeout = 30 * time.Second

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
	list := checklist{OK: true, quiet: asJSON}
	s, err := p.load(scope{reportsWarnings: true})
	if err == nil {
		defer s.close()
		list.checkSettings(s)
		logID := list.checkIggy(ctx, s)
		list.checkHost(ctx, s)
		for _, in := range s.instances {
			list.checkInstance(ctx, s, in, logID)
		}
	} else if asJSON {
		list.report("settings", err)
	}
	if asJSON {
		err = errors.Join(err, json.NewEncoder(os.Stdout).Encode(list))
	}
	if err == nil && !list.OK {
		return errReported
	}
	return err
}

// A checklist prints one line for each check, unless it is quiet.
type checklist struct {
	OK     bool          `json:"ok"`
	Checks []checkResult `json:"checks"`
	quiet  bool
}

type checkResult struct {
	Check string `json:"check"`
	// Result is ok, warn or fail.
	Result string `json:"result"`
	Detail string `json:"detail,omitempty"`
}

// cannotTell is how a [Checker] begins to say what there is no way to try.
const cannotTell = "cannot tell "

func (c *checklist) report(what string, err error) {
	switch subject, doubt, unsure := strings.Cut(what, ": "+cannotTell); {
	case err != nil:
		c.OK = false
		c.add("FAIL", what, err.Error())
	case unsure:
		c.add("warn", subject, cannotTell+doubt)
	default:
		c.add("ok  ", what, "")
	}
}

func (c *checklist) warn(what, format string, args ...any) {
	c.add("warn", what, fmt.Sprintf(format, args...))
}

func (c *checklist) add(label, what, detail string) {
	detail = strings.ReplaceAll(detail, "\n", "; ")
	c.Checks = append(c.Checks, checkResult{what, strings.ToLower(strings.TrimSpace(label)), detail})
	if !c.quiet {
		fmt.Println(strings.TrimSuffix(label+"  "+what+": "+detail, ": "))
	}
}

// checkSettings fails on a likely typo, which the bridge only warns of: a variable may be meant for another program.
func (c *checklist) checkSettings(s *setup) {
	for _, unknown := range s.reader.Unknowns() {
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

// checkInstance takes the id of Iggy's history, or "" if no node answered.
func (c *checklist) checkInstance(ctx context.Context, s *setup, in *instance, logID string) {
	reached := true
	if checker, ok := in.sink.(Checker); ok {
		ctx, cancel := context.WithTimeout(ctx, checkTimeout)
		defer cancel()
		checker.Check(ctx, !in.usesFile() && (in.route == nil || in.route.keeper == nil), func(what string, err error) {
			reached = reached && err == nil
			c.report(in.name+": "+what, s.withDoubts(err))
		})
	}
	if in.route != nil {
		reached = c.checkRoute(ctx, in) && reached
	}
	if reached && in.carriesFeed() {
		c.checkRetention(ctx, s, in)
	}

	what := in.name + ": checkpoint"
	if in.usesFile() {
		what += " file"
	} else if _, shown := s.keeper(in); !reached || !shown {
		return
	}
	saved, err := s.readCheckpoint(ctx, in)
	if err == nil && saved.Exists() {
		err = c.vetCheckpoint(ctx, s, in, saved, logID)
	}
	c.report(what, err)
}

// checkRetention warns if the feed would at times hold no snapshot.
func (c *checklist) checkRetention(ctx context.Context, s *setup, in *instance) {
	sink, ok := in.sink.(interface {
		Retention(context.Context) (time.Duration, error)
	})
	if !ok || s.Pipeline.RebuildWithinRetention || !s.Pipeline.Until.IsZero() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	kept, err := sink.Retention(ctx)
	if saved, _ := s.readCheckpoint(ctx, in); kept == 0 && !saved.Exists() { // it is yet to be created
		kept = s.Retention
	}
	if err == nil && kept > 0 && kept <= s.Pipeline.RebuildInterval {
		c.warn(in.name+": retention", "it keeps events for %s, and BRIDGE_REBUILD_INTERVAL is %s, so the last snapshot will age out "+
			"and a new consumer will find none: unset the interval, or raise the retention", kept, s.Pipeline.RebuildInterval)
	}
}

// vetCheckpoint returns why the bridge would not go on from saved.
func (c *checklist) vetCheckpoint(ctx context.Context, s *setup, in *instance, saved checkpoint.Checkpoint, logID string) error {
	owner := checkpoint.Owner{Source: s.Pipeline.Source, Route: in.route != nil}
	if err := owner.Check(saved); err != nil || in.route != nil {
		return err
	}
	if in.carriesFeed() && (s.reader.Given(&s.Start) || s.reader.Given(&s.Since)) {
		cure := "use another BRIDGE_STATE_DIR, or run iggybridge checkpoint reset " + in.name
		if _, audited := in.sink.(connector.AuditedSink); audited { // which would go on after its own last event
			cure = "use a new topic or stream"
		}
		c.warn(in.name+": start", "the checkpoint wins over BRIDGE_START and BRIDGE_SINCE, and is at op %d: to start afresh, %s", saved.Position.Done, cure)
	}
	if logID == "" || saved.Position.LogID == "" || saved.Position.LogID == logID {
		return nil
	}
	switch holder, err := s.liveHolder(ctx, in); {
	case err != nil:
		return err
	case holder != "":
		return fmt.Errorf("its holder %s is alive and follows the log %s, so this Iggy is another cluster: "+
			"give this bridge its own BRIDGE_CLUSTER, or correct BRIDGE_IGGY_URL", holder, saved.Position.LogID)
	case s.Pipeline.StopOnReset:
		return fmt.Errorf("it is of the log %s, which is not Iggy's, and BRIDGE_ON_RESET is stop: set that to rebuild if this is the right Iggy", saved.Position.LogID)
	}
	c.warn(in.name+": history", "the checkpoint is of the log %s, which is not Iggy's, so the bridge will publish a reset: "+
		"if this Iggy is another cluster, set BRIDGE_CLUSTER", saved.Position.LogID)
	return nil
}
