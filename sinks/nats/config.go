package nats

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"time"

	"iggybridge/connector/signature"
)

// Config describes the servers and the destination. Only URL is required.
type Config struct {
	// URL lists the servers, comma separated. Each may hold user:password@ or
	// token@, and a ws:// or wss:// one a path. Servers that a cluster advertises are not tried.
	URL string
	// Stream and SubjectPrefix are for [Events]. The defaults are IGGY_METADATA and iggy.metadata.
	Stream, SubjectPrefix string
	// Bucket is for [State]. The default is iggy_metadata.
	Bucket string
	// Domain is the JetStream domain, if it is not that of the server in URL.
	Domain string
	// Replicas is for a stream or bucket that has to be created. The default is 1, or 3 in a cluster.
	Replicas int
	// Retention is how long a stream that has to be created keeps an event, and
	// how long a bucket keeps the marker of a deleted key. Zero means for ever.
	Retention time.Duration
	// RetentionIsDefault means that nobody chose Retention, so that a stream with another gets no warning.
	RetentionIsDefault bool
	// MaxBytes is the size of a stream or bucket that has to be created, which some
	// accounts demand. A full stream drops its oldest events. Zero means no limit.
	MaxBytes int64
	// InboxPrefix replaces _INBOX, for a user who may subscribe only under another.
	InboxPrefix string
	// TLS, if set, makes TLS compulsory.
	TLS *tls.Config
	// TLSFirst begins with TLS, before the greeting, for a server with handshake_first.
	TLSFirst bool
	// Credentials, if set, is called for every connection, so that secrets can be rotated.
	Credentials func() (Credentials, error)
	// Keys, if set, sign the checkpoint in the broker, and check the one that is found.
	Keys *signature.Keyring
	// Logger is warned of a stream that fits only in part. The default is [slog.Default].
	Logger *slog.Logger
	// SettingPrefix goes before NATS_STREAM, NATS_SUBJECT_PREFIX and RETENTION where
	// an error names them, as in BRIDGE_ROUTE_ALERTS_. The default is BRIDGE_.
	SettingPrefix string
	// BrokerPrefix replaces BRIDGE_NATS_ where a message names a setting, as
	// BRIDGE_SINK_BACKUP_ does for a sink with a name of its own.
	BrokerPrefix string
}

const defaultSettingPrefix = "BRIDGE_"

// setting returns the variable that gives one of the broker's settings, such as URL.
func (c *Config) setting(name string) string {
	return cmp.Or(c.BrokerPrefix, "BRIDGE_NATS_") + name
}

// streamSetting is like setting for STREAM and SUBJECT_PREFIX, of which a route has its own.
func (c *Config) streamSetting(name string) string {
	if c.SettingPrefix == defaultSettingPrefix {
		return c.setting(name)
	}
	return c.SettingPrefix + "NATS_" + name
}

func (c *Config) retentionSetting() string { return c.SettingPrefix + "RETENTION" }

func (c *Config) fillDefaults() {
	c.SubjectPrefix = strings.TrimSuffix(c.SubjectPrefix, ".")
	c.InboxPrefix = strings.TrimSuffix(c.InboxPrefix, ".")

	c.Stream = cmp.Or(c.Stream, "IGGY_METADATA")
	c.SubjectPrefix = cmp.Or(c.SubjectPrefix, "iggy.metadata")
	c.Bucket = cmp.Or(c.Bucket, "iggy_metadata")
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.SettingPrefix = cmp.Or(c.SettingPrefix, defaultSettingPrefix)
}

// minMaxBytes catches a size whose unit was forgotten.
const minMaxBytes = 64 << 10

var (
	namePattern      = regexp.MustCompile(`^[^\s\pC.*>/\\]+$`)
	prefixPattern    = regexp.MustCompile(`^[^\s\pC.*>]+(\.[^\s\pC.*>]+)*$`)
	bucketPattern    = regexp.MustCompile(`^[\w-]+$`)
	reservedPrefixes = []string{"_iggybridge", "_INBOX", "$JS", "$KV", "$SYS"}
)

// validate names every mistake, except those in the URL.
func (c *Config) validate() error {
	var mistakes []error
	mistake := func(format string, args ...any) {
		mistakes = append(mistakes, fmt.Errorf(format, args...))
	}
	if !namePattern.MatchString(c.Stream) {
		mistake(`%s %q must have no space and none of . * > / \`, c.streamSetting("STREAM"), c.Stream)
	}
	if !prefixPattern.MatchString(c.SubjectPrefix) {
		mistake("%s %q must be words joined by dots, with no space, * or >", c.streamSetting("SUBJECT_PREFIX"), c.SubjectPrefix)
	}
	if first, _, _ := strings.Cut(c.SubjectPrefix, "."); slices.Contains(reservedPrefixes, first) {
		mistake("%s must not begin with %s, which is reserved", c.streamSetting("SUBJECT_PREFIX"), first)
	}
	if !bucketPattern.MatchString(c.Bucket) {
		mistake("%s %q must have only letters, digits, - and _", c.setting("KV_BUCKET"), c.Bucket)
	}
	if c.Domain != "" && !namePattern.MatchString(c.Domain) {
		mistake(`%s %q must have no space and none of . * > / \`, c.setting("DOMAIN"), c.Domain)
	}
	if c.InboxPrefix != "" && !prefixPattern.MatchString(c.InboxPrefix) {
		mistake("%s %q must be words joined by dots, with no space, * or >", c.setting("INBOX_PREFIX"), c.InboxPrefix)
	}
	if strings.HasPrefix(c.InboxPrefix+".", c.SubjectPrefix+".") {
		mistake("%s must not lie under %s, or the stream would store the answers", c.setting("INBOX_PREFIX"), c.streamSetting("SUBJECT_PREFIX"))
	}
	if c.MaxBytes != 0 && c.MaxBytes < minMaxBytes {
		mistake("%s must be at least 64KiB, not %d bytes", c.setting("MAX_BYTES"), c.MaxBytes)
	}
	if c.Replicas < 0 || c.Replicas > 5 {
		mistake("%s must be from 1 to 5, not %d", c.setting("REPLICAS"), c.Replicas)
	}
	if c.Retention != 0 && c.Retention < 100*time.Millisecond {
		mistake("%s must be at least 100ms, not %s", c.retentionSetting(), c.Retention)
	}
	return errors.Join(mistakes...)
}
