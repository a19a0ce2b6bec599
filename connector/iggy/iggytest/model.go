package iggytest

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// model is the cluster's entities and its log. Each operation changes the entities and, apart from that, writes its records.
type model struct {
	rng   *rand.Rand
	state *state
	log   changeLog
	op    pendingOp

	defaults defaults

	lastUserAt  uint64                 // keeps user_created_at unique under a clock that stands still
	nextGroupID map[topicRef]uint32    // a topic never uses a consumer group's id again
	secrets     map[string]accessToken // of every token that a test has created
}

// pendingOp is what the records of the op being committed share.
type pendingOp struct {
	checksum    uint128
	checksumHex string
	timestamp   uint64
	actor       string // the field and its comma, or empty when the server acts on its own
	requested   string // the same for requested_op, when a delete was deferred
	records     uint32
}

func newModel(rng *rand.Rand, d defaults) *model {
	m := &model{rng: rng, state: new(state), defaults: d, nextGroupID: map[topicRef]uint32{}, secrets: map[string]accessToken{}}
	m.log.id = m.random128()
	return m
}

func (m *model) random128() uint128 { return uint128{m.rng.Uint64(), m.rng.Uint64()} }

func (m *model) begin(op, now uint64) {
	sum := m.random128()
	m.log.head = op
	m.op = pendingOp{checksum: sum, checksumHex: sum.String(), timestamp: max(now, m.op.timestamp)}
	m.actAs(Root)
}

func (m *model) actAs(userID uint32) { m.op.actor = fmt.Sprint(`,"actor_user_id":`, userID) }

// write adds a record to the op.
func (m *model) write(groupName, kind, subject, fields string) {
	if fields != "" {
		fields = "," + fields
	}
	m.log.add(Record{
		Op: m.log.head, Ordinal: m.op.records, Checksum: m.op.checksumHex, Timestamp: m.op.timestamp,
		Group: groupName, Kind: kind, Subject: subject,
		Raw: fmt.Appendf(nil, `{"op":%d,"ordinal":%d,"checksum":"%s","timestamp":%d%s,"group":%s,"kind":%s%s}`,
			m.log.head, m.op.records, m.op.checksumHex, m.op.timestamp, m.op.actor, quote(groupName), quote(kind), fields),
		checksum: m.op.checksum, group: groupOfRecord(groupName),
	})
	m.op.records++
}

func (m *model) record(e entity, kind, fields string) {
	m.write(groupNames[e.group()], kind, e.subject(), fields)
}

func (m *model) store(e entity) {
	r := &row{entity: e, group: e.group(), key: e.key(), subject: e.subject()}
	r.item = []byte(`{"group":"` + groupNames[r.group] + `",` + e.fields() + "}")
	replaced := m.state[r.group].put(r)
	m.log.edits = append(m.log.edits, edit{op: m.log.head, before: replaced, after: r})
}

// drop removes an entity, and all that it owns in the given groups.
func (m *model) drop(e entity, owned ...group) {
	rows := []*row{m.state[e.group()].get(e.key())}
	for _, g := range owned {
		rows = append(rows, m.state[g].under(e.key())...)
	}
	for _, r := range rows {
		m.state[r.group].remove(r.key)
		m.log.edits = append(m.log.edits, edit{op: m.log.head, before: r})
	}
}

func find[E entity](m *model, k key) (e E, ok bool) {
	if r := m.state[e.group()].get(k); r != nil {
		e, ok = r.entity.(E)
	}
	return e, ok
}

func ownedBy[E entity](m *model, owner key) []E {
	var zero E
	var all []E
	for _, r := range m.state[zero.group()].under(owner) {
		all = append(all, r.entity.(E))
	}
	return all
}

func (m *model) createStream(id uint32, name string, opts options) {
	m.setStream("stream_created", stream{streamRef{id, m.log.head}, m.op.timestamp, name, opts})
}

func (m *model) setStream(kind string, s stream) {
	m.store(s)
	m.record(s, kind, s.fields())
}

func (m *model) deleteStream(s stream) {
	m.drop(s, topics, partitions, consumerGroups, members)
	m.record(s, "stream_deleted", s.label()+m.op.requested)
	m.pruneGrants(s.key())
}

func (m *model) createTopic(s streamRef, id uint32, name string, count uint32, opts options) topicRef {
	ref := topicRef{s, id, m.log.head}
	m.store(partitionSet{ref, count})
	m.setTopic("topic_created", topic{ref, m.op.timestamp, name, opts})
	return ref
}

func (m *model) setTopic(kind string, t topic) {
	m.store(t)
	m.record(t, kind, fmt.Sprintf(`%s,"partitions_count":%d,%s`, t.label(), m.partitionCount(t.topicRef), t.options.fields()))
}

func (m *model) deleteTopic(t topic) {
	m.drop(t, partitions, consumerGroups, members)
	m.record(t, "topic_deleted", t.label()+m.op.requested)
	m.pruneGrants(t.key())
}

func (m *model) partitionCount(t topicRef) uint32 {
	p, _ := find[partitionSet](m, t.key())
	return p.count
}

func (m *model) resize(t topicRef, count uint32) {
	var removed []uint32
	for id, old := count, m.partitionCount(t); id < old; id++ {
		removed = append(removed, id)
	}
	p := partitionSet{t, count}
	m.store(p)
	m.unassign(t.key(), func(id uint32) bool { return id >= count })
	fields := p.fields() + `,"removed_partition_ids":` + list(removed)
	if len(removed) > 0 {
		fields += m.op.requested
	}
	m.record(p, "partitions_changed", fields)
}

// unassign takes partitions from every member under owner.
func (m *model) unassign(owner key, taken func(id uint32) bool) {
	for _, mem := range ownedBy[member](m, owner) {
		if slices.ContainsFunc(mem.assigned, taken) {
			mem.assigned = slices.DeleteFunc(slices.Clone(mem.assigned), taken)
			m.store(mem)
		}
	}
}

func (m *model) createConsumerGroup(t topicRef, name string) (id uint32) {
	g := consumerGroup{consumerGroupRef{t, m.nextGroupID[t]}, name}
	m.nextGroupID[t]++
	m.store(g)
	m.record(g, "consumer_group_created", m.withGroupCount(g))
	return g.id
}

func (m *model) deleteConsumerGroup(g consumerGroup) {
	m.drop(g, members)
	m.record(g, "consumer_group_deleted", m.withGroupCount(g)+m.op.requested)
}

func (m *model) withGroupCount(g consumerGroup) string {
	return fmt.Sprintf(`%s,"consumer_groups_count":%d`, g.fields(), len(m.state[consumerGroups].under(g.topic.key())))
}

// join adds a member, which gets the partitions that nobody holds.
func (m *model) join(g consumerGroupRef, client uint128) (id uint32) {
	mem := member{of: g, id: m.state[members].freeID(g.key()), client: client}
	others := ownedBy[member](m, g.key())
	for id := range m.partitionCount(g.topic) {
		if !slices.ContainsFunc(others, func(o member) bool { return slices.Contains(o.assigned, id) }) {
			mem.assigned = append(mem.assigned, id)
		}
	}
	m.store(mem)
	m.record(mem, "consumer_group_member_joined",
		fmt.Sprintf(`%s,"members_count":%d,"partition_ids":%s`, mem.label(), len(others)+1, list(mem.assigned)))
	return mem.id
}

// leave removes a member and hands its partitions to those who stay.
func (m *model) leave(mem member, reason string) {
	mem, _ = find[member](m, mem.key()) // it may have been handed more during this op
	m.drop(mem)
	others := ownedBy[member](m, mem.of.key())
	m.record(mem, "consumer_group_member_left", fmt.Sprintf(`%s,"members_count":%d,"reason":"%s"`, mem.label(), len(others), reason))
	if len(others) == 0 {
		return
	}
	for i, id := range mem.assigned {
		m.handOver(mem.of, id, &others[i%len(others)].id)
	}
}

// handOver gives a partition to a member, or to nobody.
func (m *model) handOver(g consumerGroupRef, partition uint32, to *uint32) {
	m.unassign(g.key(), func(id uint32) bool { return id == partition })
	fields := fmt.Sprintf(`%s,"partition_id":%d`, g.ids(), partition)
	if to != nil {
		mem, _ := find[member](m, g.key().child(*to))
		mem.assigned = append(slices.Clone(mem.assigned), partition)
		slices.Sort(mem.assigned)
		m.store(mem)
		fields += fmt.Sprintf(`,"member_id":%d`, *to)
	}
	m.write(groupNames[members], "consumer_group_partition_handed_over", g.subject(), fields)
}
