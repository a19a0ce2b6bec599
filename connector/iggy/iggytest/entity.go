package iggytest

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
)

// entity is something that the current state lists. Entities are values: a change stores a new one.
type entity interface {
	group() group
	key() key
	subject() string
	// fields returns the members of its item, without the group and the braces.
	fields() string
}

type streamRef struct {
	id        uint32
	createdOp uint64
}

func (r streamRef) key() key        { return root.child(r.id) }
func (r streamRef) subject() string { return fmt.Sprintf("streams/%d", r.id) }
func (r streamRef) ids() string {
	return fmt.Sprintf(`"stream_id":%d,"stream_created_op":%d`, r.id, r.createdOp)
}

type stream struct {
	streamRef
	createdAt uint64
	name      string
	options   options
}

func (stream) group() group     { return streams }
func (s stream) fields() string { return s.label() + "," + s.options.fields() }
func (s stream) label() string {
	return fmt.Sprintf(`%s,"created_at":%d,"name":%s`, s.ids(), s.createdAt, quote(s.name))
}

type topicRef struct {
	stream    streamRef
	id        uint32
	createdOp uint64
}

func (r topicRef) key() key        { return r.stream.key().child(r.id) }
func (r topicRef) subject() string { return fmt.Sprintf("streams/%d/topics/%d", r.stream.id, r.id) }
func (r topicRef) ids() string {
	return fmt.Sprintf(`%s,"topic_id":%d,"topic_created_op":%d`, r.stream.ids(), r.id, r.createdOp)
}

type topic struct {
	topicRef
	createdAt uint64
	name      string
	options   options
}

func (topic) group() group     { return topics }
func (t topic) fields() string { return t.label() + "," + t.options.fields() }
func (t topic) label() string {
	return fmt.Sprintf(`%s,"created_at":%d,"name":%s`, t.ids(), t.createdAt, quote(t.name))
}

// partitionSet is the partitions of a topic, whose ids run from 0 to count-1.
type partitionSet struct {
	topic topicRef
	count uint32
}

func (partitionSet) group() group      { return partitions }
func (p partitionSet) key() key        { return p.topic.key() }
func (p partitionSet) subject() string { return p.topic.subject() + "/partitions" }
func (p partitionSet) fields() string {
	return fmt.Sprintf(`%s,"partitions_count":%d`, p.topic.ids(), p.count)
}

type consumerGroupRef struct {
	topic topicRef
	id    uint32
}

func (r consumerGroupRef) key() key    { return r.topic.key().child(r.id) }
func (r consumerGroupRef) ids() string { return fmt.Sprintf(`%s,"group_id":%d`, r.topic.ids(), r.id) }
func (r consumerGroupRef) subject() string {
	return fmt.Sprintf("%s/consumer_groups/%d", r.topic.subject(), r.id)
}

type consumerGroup struct {
	consumerGroupRef
	name string
}

func (consumerGroup) group() group     { return consumerGroups }
func (g consumerGroup) fields() string { return g.ids() + `,"name":` + quote(g.name) }

type member struct {
	of       consumerGroupRef
	id       uint32
	client   uint128
	assigned []uint32 // ascending
}

func (member) group() group      { return members }
func (m member) key() key        { return m.of.key().child(m.id) }
func (m member) subject() string { return fmt.Sprintf("%s/members/%d", m.of.subject(), m.id) }
func (m member) fields() string  { return m.label() + `,"partition_ids":` + list(m.assigned) }
func (m member) label() string {
	return fmt.Sprintf(`%s,"member_id":%d,"client_id":"%s"`, m.of.ids(), m.id, m.client)
}

type userRef struct {
	id        uint32
	createdAt uint64
}

func (r userRef) key() key        { return root.child(r.id) }
func (r userRef) subject() string { return fmt.Sprintf("users/%d", r.id) }
func (r userRef) ids() string {
	return fmt.Sprintf(`"user_id":%d,"user_created_at":%d`, r.id, r.createdAt)
}

type user struct {
	userRef
	name        string
	active      bool
	permissions permissions
	options     options

	password   string
	passwordOp uint64 // the op that set it
}

func (user) group() group    { return users }
func (u user) label() string { return u.ids() + `,"username":` + quote(u.name) }
func (u user) fields() string {
	status := "inactive"
	if u.active {
		status = "active"
	}
	return fmt.Sprintf(`%s,"status":"%s","permissions":%s,%s`, u.label(), status, u.permissions, u.options.fields())
}

type accessToken struct {
	user   userRef
	name   string
	expiry uint64 // 0 for none
	secret string
}

func (accessToken) group() group    { return tokens }
func (t accessToken) key() key      { return t.user.key() + key(t.name) }
func (t accessToken) label() string { return t.user.ids() + `,"name":` + quote(t.name) }
func (t accessToken) subject() string {
	return t.user.subject() + "/tokens/" + base64.RawURLEncoding.EncodeToString([]byte(t.name))
}

func (t accessToken) fields() string {
	if t.expiry == 0 {
		return t.label()
	}
	return fmt.Sprintf(`%s,"expiry":%d`, t.label(), t.expiry)
}

// session is listed in the order of its number, although it is its client that identifies it.
type session struct {
	user   userRef
	client uint128
	number uint64
}

func (session) group() group      { return sessions }
func (s session) key() key        { return key(binary.BigEndian.AppendUint64(nil, s.number)) }
func (s session) subject() string { return "sessions/" + s.client.String() }
func (s session) fields() string {
	return fmt.Sprintf(`%s,"client_id":"%s","session":%d`, s.user.ids(), s.client, s.number)
}

// quote leaves <, & and > alone, as Iggy does, so that a reader that encodes a record again is found out.
func quote(text string) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(text) // a string always encodes, and a Builder never fails
	return strings.TrimSuffix(b.String(), "\n")
}

func list(ids []uint32) string { return strings.ReplaceAll(fmt.Sprint(ids), " ", ",") }
