package pipeline

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/connector/internal/delivery"
	"iggybridge/connector/internal/follow"
	"iggybridge/connector/signature"
)

const (
	defaultPollInterval = 50 * time.Millisecond
	defaultLease        = 10 * time.Second
)

// Config tunes a pipeline. The zero value works.
type Config struct {
	// Name labels the pipeline's logs and status.
	Name string
	// Source is the events' source. The default is "/iggy".
	Source string
	// Groups selects what to publish; parents are added. The default is [iggy.All].
	Groups iggy.Groups

	// From, or else After, is where to start when there is no checkpoint. The
	// default is a snapshot, [iggy.Current], which a state destination always takes.
	From  iggy.From
	After iggy.Cursor
	// Since and Until bound the records of a start from Earliest or a cursor.
	// Run returns nil once it is past Until.
	Since, Until time.Time

	// StopOnUnknown ends Run before a record that this version does not understand.
	StopOnUnknown bool
	// StopOnReset ends Run, instead of rebuilding, when the server's history is another one.
	StopOnReset bool

	// PollInterval is the longest wait between polls of an idle log. The default is 50 ms.
	// A [SharedLog] has its own.
	PollInterval time.Duration
	// HeartbeatInterval is how long the feed may be silent. Zero means for ever.
	HeartbeatInterval time.Duration
	// RebuildInterval is the time from one snapshot to the next. Zero means never.
	RebuildInterval time.Duration
	// RebuildWithinRetention shortens RebuildInterval to half of the
	// destination's retention, so that a late consumer always finds a snapshot.
	RebuildWithinRetention bool

	// Lease is how long standbys wait for this pipeline once it falls silent. The default is 10 s.
	Lease time.Duration
	// Instance names this process to the standbys, and lets it resume at once
	// after a restart. The default is the host name.
	Instance string

	// Keys, if set, sign every event, and the pipeline goes by no stored event that they do not
	// trust. A destination that keeps the checkpoint in a broker needs them too.
	Keys *signature.Keyring

	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

func (c Config) withDefaults() Config {
	host, _ := os.Hostname()
	c.Instance = cmp.Or(c.Instance, host, "iggybridge")
	c.Name = cmp.Or(c.Name, "sink")
	c.Source = cmp.Or(c.Source, "/iggy")
	c.Groups = cmp.Or(c.Groups, iggy.All).WithParents()
	c.PollInterval = cmp.Or(c.PollInterval, defaultPollInterval)
	c.Lease = cmp.Or(c.Lease, defaultLease)
	c.Logger = cmp.Or(c.Logger, slog.Default()).With("sink", c.Name)
	if c.After == "" {
		c.From = cmp.Or(c.From, iggy.Current)
	}
	if !c.Until.IsZero() {
		c.RebuildInterval = 0 // a one-off job wants no snapshot of today
	}
	return c
}

// validate is for a config that has its defaults.
func (c Config) validate() error {
	startsNow := c.From == iggy.Current || c.From == iggy.Latest
	hasTimeBounds := !c.Since.IsZero() || !c.Until.IsZero()
	switch {
	case c.After != "" && c.From != "":
		return errors.New("set From or After, not both")
	case c.After == "" && !startsNow && c.From != iggy.Earliest:
		return errors.New("set From to Current, Earliest or Latest")
	case startsNow && hasTimeBounds:
		return errors.New("time bounds need a start from Earliest or a cursor")
	case !c.Until.IsZero() && c.Since.After(c.Until):
		return errors.New("the time bounds are the wrong way round")
	case min(c.PollInterval, c.HeartbeatInterval, c.RebuildInterval, c.Lease) < 0:
		return errors.New("an interval or the lease is negative")
	case c.After != "":
		_, err := iggy.ParseCursor(string(c.After))
		return err
	}
	return nil
}

func (c Config) forFollower() follow.Config {
	return follow.Config{
		Name:                   c.Name,
		Source:                 c.Source,
		Groups:                 c.Groups,
		From:                   c.From,
		After:                  c.After,
		Since:                  c.Since,
		Until:                  c.Until,
		StopOnUnknown:          c.StopOnUnknown,
		StopOnReset:            c.StopOnReset,
		HeartbeatInterval:      c.HeartbeatInterval,
		RebuildInterval:        c.RebuildInterval,
		RebuildWithinRetention: c.RebuildWithinRetention,
		OutageLimit:            delivery.LeasesBeforeLettingGo * c.Lease,
		Keys:                   c.Keys,
		Logger:                 c.Logger,
	}
}

func (c Config) forHolder() delivery.Config {
	return delivery.Config{Source: c.Source, Instance: c.Instance, Lease: c.Lease, Logger: c.Logger}
}
