package iggytest

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// The random workload creates entities only within these bounds, which keeps the state small and ids in reuse.
const (
	churnStreams        = 5
	churnTopics         = 4 // in a stream
	churnPartitions     = 6 // in a topic
	churnConsumerGroups = 2 // in a topic
	churnMembers        = 24
	churnUsers          = 5
	churnSessions       = 10
)

var oddNames = []string{
	"orders", "eu.west.payments", "two words", "*", ">", "a.*.>", `say "hi"`, `back\slash`, "line\nbreak\r\n", "tab\tand\x00nul",
	"метрики", "遥测数据", "مقاييس", "🦀", "<b>&amp;</b>", "a/b/../c", strings.Repeat("n", 255),
}

// Recorded histories depend on each number that is drawn here, and on their order.

// A step tries one random operation, and reports whether the state allowed it. If not, it changes nothing.
type step func(m *model) bool

var (
	resourceSteps = []step{
		toggleStream, updateStream, toggleTopic, toggleTopic, updateTopic, resizeTopic,
		toggleConsumerGroup, toggleConsumerGroup, toggleIdleUser, updateUser, toggleToken,
	}
	activitySteps = []step{openSession, openSession, endSession, joinGroup, joinGroup, leaveGroup, movePartition}
	mixedSteps    = append(append([]step{toggleUser, leaveNoRecord}, resourceSteps...), activitySteps...)
)

// Churn commits n random ops of every kind. Some leave several records and some none.
// They may change or delete any entity but root, and on their own keep the state to about a hundred items.
func (s *Server) Churn(n int) { s.churn(n, mixedSteps) }

// ChurnResources commits n random ops that each leave at least one resource record, and no activity record.
func (s *Server) ChurnResources(n int) { s.churn(n, resourceSteps) }

// ChurnActivity commits n random ops that each leave at least one activity record, and no resource record.
func (s *Server) ChurnActivity(n int) { s.churn(n, activitySteps) }

func (s *Server) churn(n int, steps []step) {
	for range n {
		s.commit(func(m *model) { m.randomOp(steps) })
	}
}

func (m *model) randomOp(steps []step) {
	if u, _ := pick[user](m); m.oneIn(5) {
		m.op.actor = ""
	} else if u.active {
		m.actAs(u.id)
	}
	if m.oneIn(3) {
		m.op.requested = fmt.Sprintf(`,"requested_op":%d`, max(m.log.head-1, 1))
	}
	for done := false; !done; {
		done = oneOf(m.rng, steps...)(m)
	}
}

func leaveNoRecord(*model) bool { return true }

func toggleStream(m *model) bool {
	id := m.rng.Uint32N(churnStreams)
	switch s, exists := find[stream](m, root.child(id)); {
	case !exists:
		m.createStream(id, m.randomName(), m.newStreamOptions())
	case m.oneIn(4):
		m.deleteStream(s)
	default:
		return false
	}
	return true
}

func updateStream(m *model) bool {
	s, ok := pick[stream](m)
	if ok {
		s.name = m.randomName()
		s.options = m.keptOptions(s.options)
		m.setStream("stream_updated", s)
	}
	return ok
}

func toggleTopic(m *model) bool {
	s, ok := pick[stream](m)
	if !ok {
		return false
	}
	id := m.rng.Uint32N(churnTopics)
	switch t, exists := find[topic](m, s.key().child(id)); {
	case !exists:
		m.createTopic(s.streamRef, id, m.randomName(), m.rng.Uint32N(churnPartitions+1), m.newTopicOptions())
	case m.oneIn(4):
		m.deleteTopic(t)
	default:
		return false
	}
	return true
}

func updateTopic(m *model) bool {
	t, ok := pick[topic](m)
	if ok {
		t.name = m.randomName()
		t.options = m.updatedTopicOptions(t.options)
		m.setTopic("topic_updated", t)
	}
	return ok
}

func resizeTopic(m *model) bool {
	p, ok := pick[partitionSet](m)
	count := m.rng.Uint32N(churnPartitions + 1)
	if !ok || count == p.count {
		return false
	}
	m.resize(p.topic, count)
	return true
}

func toggleConsumerGroup(m *model) bool {
	t, ok := pick[topic](m)
	if !ok {
		return false
	}
	switch groups := ownedBy[consumerGroup](m, t.key()); {
	case len(groups) <= m.rng.IntN(churnConsumerGroups):
		m.createConsumerGroup(t.topicRef, m.randomName())
	case m.oneIn(3):
		m.deleteConsumerGroup(oneOf(m.rng, groups...))
	default:
		return false
	}
	return true
}

func toggleUser(m *model) bool {
	return m.toggleUser(func(user) bool { return true })
}

// toggleIdleUser deletes no user who has sessions, since closing them would leave activity records.
func toggleIdleUser(m *model) bool {
	return m.toggleUser(func(u user) bool { return len(m.sessionsOf(u.userRef)) == 0 })
}

func (m *model) toggleUser(mayDelete func(user) bool) bool {
	id := Root + 1 + m.rng.Uint32N(churnUsers)
	switch u, exists := find[user](m, root.child(id)); {
	case !exists:
		m.createUser(id, m.randomName(), m.randomPermissions(), m.newUserOptions())
	case m.oneIn(3) && mayDelete(u):
		m.deleteUser(u)
	default:
		return false
	}
	return true
}

func updateUser(m *model) bool {
	u, _ := pick[user](m)
	if u.id == Root {
		return false
	}
	switch m.rng.IntN(3) {
	case 0:
		u.name = m.randomName()
		u.active = m.oneIn(2)
		u.options = m.keptOptions(u.options)
		m.updateUser(u)
	case 1:
		m.setPermissions(u, m.randomPermissions(), "updated")
	default:
		m.changePassword(u, u.password)
	}
	return true
}

func toggleToken(m *model) bool {
	if t, ok := pick[accessToken](m); ok && m.oneIn(3) {
		m.deleteToken(t, oneOf(m.rng, "deleted", "expired"))
		return true
	}
	u, _ := pick[user](m)
	t := accessToken{user: u.userRef, name: m.randomName(), expiry: oneOf(m.rng, 0, m.op.timestamp+3600e6)}
	if _, taken := find[accessToken](m, t.key()); !u.active || taken {
		return false
	}
	m.createToken(t)
	return true
}

func openSession(m *model) bool {
	if old, ok := pick[session](m); ok && m.oneIn(8) { // the client registers again, and no record closes its old session
		m.drop(old)
		m.registerSession(old.user, old.client)
		return true
	}
	u, _ := pick[user](m)
	if !u.active || m.state[sessions].size >= churnSessions {
		return false
	}
	m.registerSession(u.userRef, m.random128())
	return true
}

func endSession(m *model) bool {
	s, ok := pick[session](m)
	if ok {
		m.closeSession(s, oneOf(m.rng, "logout", "expired", "revoked"))
	}
	return ok
}

func joinGroup(m *model) bool {
	g, hasGroup := pick[consumerGroup](m)
	if other, ok := pick[member](m); ok && m.oneIn(2) { // crowd a group, so that partitions change hands
		g.consumerGroupRef = other.of
	}
	s, hasSession := pick[session](m)
	if !hasGroup || !hasSession || m.state[members].size >= churnMembers {
		return false
	}
	m.join(g.consumerGroupRef, s.client)
	return true
}

func leaveGroup(m *model) bool {
	mem, ok := pick[member](m)
	if ok {
		m.leave(mem, "left")
	}
	return ok
}

func movePartition(m *model) bool {
	mem, ok := pick[member](m)
	count := m.partitionCount(mem.of.topic)
	if !ok || count == 0 {
		return false
	}
	m.handOver(mem.of, m.rng.Uint32N(count), oneOf(m.rng, &mem.id, &mem.id, nil))
	return true
}

func (m *model) oneIn(n int) bool { return m.rng.IntN(n) == 0 }

func (m *model) randomName() string { return oneOf(m.rng, oddNames...) }

func (m *model) randomPermissions() permissions {
	if m.oneIn(3) {
		return nil
	}
	p := permissions{root: m.rng.Uint32()}
	if t, ok := pick[topic](m); ok && !m.oneIn(3) {
		p[t.stream.key()], p[t.key()] = m.rng.Uint32(), m.rng.Uint32()
	}
	return p
}

func pick[E entity](m *model) (e E, ok bool) {
	if r := m.state[e.group()].random(m.rng); r != nil {
		e, ok = r.entity.(E)
	}
	return e, ok
}

func oneOf[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }
