package delivery

import (
	"cmp"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"

	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
	"iggybridge/connector/event"
)

const (
	// behindGrace is how long the source may be behind before that counts against readiness.
	behindGrace = 5 * time.Second
	// stallLimit is how long an active pipeline may go without a commit. Even an idle one renews its lease.
	stallLimit = 15 * time.Second
	// logInterval spaces out progress reports, and the reports of a problem that comes and goes.
	logInterval = 5 * time.Second
	// remindInterval spaces out the reports of a problem that lasts.
	remindInterval = time.Minute
)

// A side is a part of a pipeline that fails and recovers on its own.
type side int

const (
	sinkSide side = iota
	sourceSide
	rebuildSide
	sides
)

func sideOf(c connector.Cause) side {
	switch c {
	case connector.CauseIggy, connector.CauseBehind, connector.CauseFeed:
		return sourceSide
	case connector.CauseRebuild:
		return rebuildSide
	default:
		return sinkSide
	}
}

type problem struct {
	cause         connector.Cause
	text          string
	since, latest time.Time
	logged        bool
}

// A Monitor turns what happens in a pipeline into its status and a quiet log.
// It is safe for concurrent use. Each method takes all that one event changes, since
// a probe that came between two calls would see a status that was never true.
type Monitor struct {
	log *slog.Logger

	mu sync.Mutex
	// status lacks Ready, CompleteAt and most of Problem, which Status works out.
	status connector.Status
	lag    lag
	// hasDelivered means that this process has been the holder, and no other has since.
	hasDelivered   bool
	notReadyReason string
	problems       [sides]problem
	// wouldLose means that a standby lacks changes which the holder has yet to deliver.
	wouldLose bool
	// stored is the last checkpoint's position, once one is known.
	stored      progress.Position
	knowsStored bool

	// These keep the log from repeating itself.
	loggedAt   map[connector.Cause]time.Time
	loggedRole string
	progressAt time.Time
	letGoAt    time.Time
}

// NewMonitor returns the monitor of the sink with this name.
func NewMonitor(name string, log *slog.Logger) *Monitor {
	return &Monitor{
		log:      log,
		loggedAt: map[connector.Cause]time.Time{},
		status: connector.Status{
			Name:     name,
			Role:     connector.Waiting,
			Messages: map[string]uint64{},
			Rebuilds: map[event.Reason]uint64{},
			Errors:   map[connector.Cause]uint64{},
		},
	}
}

// Status returns a copy of the status.
func (m *Monitor) Status() connector.Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.status
	s.Messages = maps.Clone(s.Messages)
	s.Rebuilds = maps.Clone(s.Rebuilds)
	s.Errors = maps.Clone(s.Errors)
	s.CompleteAt = m.lag.completeAt()
	s.CompleteAtIsAssumed = m.lag.proved.IsZero()

	sink := m.sinkProblem()
	source := m.sourceProblem()
	delivers := s.Role == connector.Active && m.notReadyReason == ""
	s.Ready = (delivers || s.Role == connector.Standby) && sink == "" && source == ""

	s.Problem = cmp.Or(s.Problem, sink, source, m.problems[rebuildSide].text)
	if s.Role == connector.Active && m.notReadyReason != "" {
		if s.Problem != "" {
			s.Problem += "; "
		}
		s.Problem += m.notReadyReason
	}
	return s
}

func (m *Monitor) sinkProblem() string {
	text := m.problems[sinkSide].text
	isStalled := m.status.Role == connector.Active && time.Since(m.status.LastCommit) > stallLimit
	switch {
	case text != "":
		return text
	case isStalled:
		return "the sink does not acknowledge"
	case m.status.Role == connector.Standby && m.wouldLose:
		return "only the holder, " + m.status.Holder + ", may still have changes that the sink lacks, since Iggy has evicted them: " +
			"keep it running until it has delivered them"
	}
	return ""
}

func (m *Monitor) sourceProblem() string {
	p := m.problems[sourceSide]
	if p.cause == connector.CauseBehind && time.Since(p.since) < behindGrace {
		return ""
	}
	return p.text
}

func (m *Monitor) setRole(role connector.Role, holder string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.noteRole(role, holder)
}

// noteRole logs no Waiting: the problem that caused it says more.
func (m *Monitor) noteRole(role connector.Role, holder string) {
	m.status.Role = role
	m.status.Holder = holder
	if role == connector.Waiting {
		return
	}
	m.hasDelivered = role == connector.Active
	if m.lag.watchedSince.IsZero() {
		m.lag.watchedSince = time.Now()
	}
	if logged := string(role) + holder; logged != m.loggedRole {
		m.loggedRole = logged
		m.log.Info("now "+string(role), "holder", holder)
	}
}

// A sighting is what a standby has learnt from one look at the checkpoint.
type sighting struct {
	holder    string
	place     place
	wouldLose bool
	// objection is why this bridge must never take over, if there is a reason.
	objection error
}

func (m *Monitor) stoodBy(s sighting) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.noteRole(connector.Standby, s.holder)
	m.notePlace(s.place)
	m.wouldLose = s.wouldLose
	if s.objection != nil {
		m.noteFailure(connector.CauseSink, s.objection)
	} else {
		m.clear(sinkSide)
	}
}

func (m *Monitor) stopped(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status.Role = connector.Stopped
	m.status.Holder = ""
	if err != nil {
		m.status.Problem = err.Error()
		m.log.Error("stopped", "error", err)
	} else {
		m.log.Info("stopped", "op", m.status.Op)
	}
}

// letGo is as quiet as the problem that causes it, which may last for days.
func (m *Monitor) letGo() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.letGoAt) > remindInterval {
		m.letGoAt = time.Now()
		m.log.Warn("released the lease, since " + errLetGo.Error())
	}
}

// Failed notes a problem, which lasts until it has [Monitor.Recovered].
func (m *Monitor) Failed(cause connector.Cause, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.noteFailure(cause, err)
}

func (m *Monitor) noteFailure(cause connector.Cause, err error) {
	m.status.Errors[cause]++
	p := &m.problems[sideOf(cause)]
	if p.cause != cause {
		*p = problem{cause: cause, since: time.Now()}
	}
	p.latest = time.Now()
	p.text = strings.ReplaceAll(err.Error(), "\n", "; ") // a status shows joined errors on one line

	interval := logInterval
	if p.logged {
		interval = remindInterval
	}
	if time.Since(m.loggedAt[cause]) > interval {
		m.loggedAt[cause] = time.Now()
		p.logged = true
		m.log.Warn("failing, and retrying", "cause", cause, "error", p.text)
	}
}

// Count notes a failure that is no lasting problem.
func (m *Monitor) Count(cause connector.Cause) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status.Errors[cause]++
}

// Recovered ends the problem of this cause, or of another in the same part of the pipeline.
func (m *Monitor) Recovered(cause connector.Cause) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.clear(sideOf(cause))
}

func (m *Monitor) clear(s side) {
	if p := m.problems[s]; p.logged {
		m.log.Info("recovered", "cause", p.cause, "after", time.Since(p.since).Round(time.Millisecond).String())
	}
	m.problems[s] = problem{}
}

// SawLog notes the ends of what the source retains.
func (m *Monitor) SawLog(oldestOp, headOp uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status.OldestOp, m.status.HeadOp = oldestOp, headOp
}

// HoldsEvicted notes how many changes are in memory that both the source and the destination lack.
func (m *Monitor) HoldsEvicted(changes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status.EvictedChanges = changes
}

// Stored returns the position of the last checkpoint that was committed or stood by for, if there was one.
func (m *Monitor) Stored() (at progress.Position, known bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.stored, m.knowsStored
}

// A place is how far a destination has come.
type place struct {
	feed     progress.Feed
	standing Standing
	// asOf is when that was all that the server had, or zero.
	asOf time.Time
}

// reached notes progress that needed no commit.
func (m *Monitor) reached(p place) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.notePlace(p)
}

func (m *Monitor) notePlace(p place) {
	s := p.standing
	m.notReadyReason = s.NotReadyReason
	m.stored = s.Position
	m.knowsStored = true
	m.status.Epoch = p.feed.Epoch
	m.status.Seq = p.feed.Seq
	m.status.Cursor = s.Cursor
	m.status.Rebuilding = s.Rebuilding

	givesEveryChange := s.NotReadyReason == ""
	if givesEveryChange || !m.hasDelivered {
		m.status.LogID = cmp.Or(s.LogID, m.status.LogID)
		m.status.Op = s.Op
	}
	if givesEveryChange && p.asOf.After(m.lag.proved) {
		m.lag.proved = p.asOf
	}
	nothingIsStuck := p.asOf.After(m.problems[sinkSide].latest)
	if nothingIsStuck {
		m.clear(sinkSide)
	}
}

// committed notes a commit of these steps. Only one with messages ends a problem of the sink.
func (m *Monitor) committed(p place, steps []Step, took time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.notePlace(p)
	m.status.LastCommit = time.Now()
	delivered := false
	for i := range steps {
		s := &steps[i]
		if s.hasMessage() {
			delivered = true
			m.status.Messages[kindOf(s.Message)]++
		}
		if s.Completes != "" {
			m.status.Rebuilds[s.Completes]++
			m.log.Info("rebuild completed", "reason", s.Completes, "op", m.status.Op)
		}
	}
	if delivered {
		m.status.Commits++
		m.status.CommitTime += took
		m.clear(sinkSide)
	}
}

// Progress reports on a long rebuild now and then.
func (m *Monitor) Progress(began time.Time, doing string, done int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(began) > logInterval && time.Since(m.progressAt) > logInterval {
		m.progressAt = time.Now()
		m.log.Info("rebuild in progress", doing, done)
	}
}

func kindOf(m connector.Message) string {
	switch {
	case m.Type != "":
		return string(event.KindOf(m.Type))
	case m.Body == nil:
		return "delete"
	default:
		return "put"
	}
}
