package nats

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/connector"
)

// vetStream refuses an existing stream that cannot hold what the sink writes.
func (s *sink) vetStream(stream *jetstream.StreamConfig, mode mode) error {
	if problem := s.misfit(stream, mode); problem != "" {
		return connector.Refuse("%s %s", s.names.title, problem)
	}
	return nil
}

// misfit returns what is wrong with the stream, and the cure, or "".
func (s *sink) misfit(stream *jetstream.StreamConfig, mode mode) string {
	switch {
	case stream.Retention != jetstream.LimitsPolicy:
		policy := strings.ToLower(stream.Retention.String())
		return fmt.Sprintf("has %s retention, which drops messages as they are consumed: use one with limits retention", policy)
	case stream.Sealed:
		return "is sealed: use another"
	case stream.NoAck:
		return "acknowledges nothing: turn off no_ack"
	case stream.AllowMsgCounter:
		return "holds counters: use one without allow_msg_counter"
	case stream.SubjectTransform != nil:
		return "rewrites subjects: remove its subject_transform"
	case s.names.prefix != "" && !takesSubject(stream, s.names.wildcard()):
		return fmt.Sprintf("does not take %s: add that to its subjects", s.names.wildcard())
	case mode == brokerMode && !takesSubject(stream, s.names.checkpoint):
		return fmt.Sprintf("does not take %s: add that to its subjects, or set BRIDGE_CHECKPOINT=file", s.names.checkpoint)
	}
	return s.layout.misfit(stream, mode)
}

// warn names the settings that the existing stream overrules, and what keeps it
// from holding exactly one checkpoint for ever.
func (s *sink) warn(stream *jetstream.StreamConfig, mode mode) {
	want := s.blueprint()
	log := s.cfg.Logger.With("stream", s.names.stream)
	overruled := func(setting, property, have, want, flag string) {
		log.Warn(fmt.Sprintf("%s is %s, but %s exists, and its %s is %s: the bridge never alters it, so run: nats stream edit %s %s",
			setting, want, s.names.title, property, have, s.names.stream, flag))
	}
	choseMaxAge := s.feed != nil && !s.cfg.RetentionIsDefault
	if choseMaxAge && stream.MaxAge != want.MaxAge {
		overruled(s.cfg.retentionSetting(), "retention (max_age)", describeAge(stream.MaxAge), describeAge(want.MaxAge), "--max-age="+want.MaxAge.String())
	}
	choseReplicas := s.cfg.Replicas != 0
	if choseReplicas && stream.Replicas != want.Replicas {
		overruled(s.cfg.setting("REPLICAS"), "num_replicas", fmt.Sprint(stream.Replicas), fmt.Sprint(want.Replicas), fmt.Sprint("--replicas=", want.Replicas))
	}
	choseMaxBytes := s.cfg.MaxBytes != 0 && s.names.prefix != ""
	if choseMaxBytes && stream.MaxBytes != want.MaxBytes {
		overruled(s.cfg.setting("MAX_BYTES"), "max_bytes", fmt.Sprint(stream.MaxBytes), fmt.Sprint(want.MaxBytes), fmt.Sprint("--max-bytes=", want.MaxBytes))
	}

	if mode != brokerMode {
		return
	}
	if stream.MaxAge > 0 && !stream.AllowMsgTTL {
		log.Warn("the checkpoint expires if no bridge runs for max_age, which causes a rebuild: turn on allow_msg_ttl", "max_age", stream.MaxAge)
	}
	if !canRollUp(stream) && !replacesMessages(stream) {
		log.Warn("old checkpoints pile up in the stream: turn on allow_rollup_hdrs, which needs deny_purge off")
	}
}

func describeAge(age time.Duration) string {
	if age == 0 {
		return "forever"
	}
	return age.String()
}

func canRollUp(stream *jetstream.StreamConfig) bool { return stream.AllowRollup && !stream.DenyPurge }

// replacesMessages reports whether a message may push out an earlier one on its subject, as in a bucket.
func replacesMessages(stream *jetstream.StreamConfig) bool { return stream.MaxMsgsPerSubject > 0 }

func takesSubject(stream *jetstream.StreamConfig, subject string) bool {
	return slices.ContainsFunc(stream.Subjects, func(pattern string) bool { return covers(pattern, subject) })
}

// covers reports whether pattern matches all that subject does.
func covers(pattern, subject string) bool {
	have := strings.Split(pattern, ".")
	want := strings.Split(subject, ".")
	for i := range min(len(have), len(want)) {
		if have[i] == ">" {
			return true
		}
		matches := have[i] == want[i] || have[i] == "*" && want[i] != ">"
		if !matches {
			return false
		}
	}
	return len(have) == len(want)
}
