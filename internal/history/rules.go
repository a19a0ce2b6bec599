package history

import (
	"encoding/json"
	"fmt"
	"slices"

	"iggybridge/connector/consumer"
)

// Abilities is a set of the things that Iggy lets a user do with a stream, a topic or the server.
type Abilities uint16

// The abilities, in the order of their names.
const (
	readStream Abilities = 1 << iota
	manageStream
	readTopic
	manageTopic
	pollMessages
	sendMessages
	readServers
	manageServers
	readUsers
	manageUsers
)

// AbilityNames lists those that concern a stream or a topic.
var AbilityNames = []string{"read_stream", "manage_stream", "read_topic", "manage_topic", "poll_messages", "send_messages"}

var allAbilityNames = slices.Concat(AbilityNames, []string{"read_servers", "manage_servers", "read_users", "manage_users"})

// Has reports whether the set holds the ability with this name.
func (a Abilities) Has(name string) bool {
	i := slices.Index(allAbilityNames, name)
	return i >= 0 && a&(1<<i) != 0
}

// Names lists the abilities in the set.
func (a Abilities) Names() []string {
	return slices.DeleteFunc(slices.Clone(allAbilityNames), func(name string) bool { return !a.Has(name) })
}

// MarshalJSON writes the list of names.
func (a Abilities) MarshalJSON() ([]byte, error) { return json.Marshal(a.Names()) }

// What a flag allows wherever it holds. Each wider flag implies the narrower ones.
// Iggy has these rules in core/metadata/src/permissioner.
const (
	topicReader   = readTopic | pollMessages
	topicManager  = topicReader | manageTopic | sendMessages
	streamReader  = topicReader | readStream
	streamManager = topicManager | streamReader | manageStream
)

// A grant is what some flags allow together, and the names of those flags.
type grant struct {
	can Abilities
	via []string
}

func (g *grant) add(set bool, scope, flag string, allows Abilities) {
	if !set {
		return
	}
	g.can |= allows
	// Clipped, since the grants on a stream's topics all begin as copies of the stream's.
	g.via = append(slices.Clip(g.via), scope+"."+flag)
}

// serverGrant returns what holds for the server itself and its users.
func serverGrant(p *consumer.Permissions) grant {
	var g grant
	g.add(p.Global.ManageServers, "global", "manage_servers", manageServers|readServers)
	g.add(p.Global.ReadServers, "global", "read_servers", readServers)
	g.add(p.Global.ManageUsers, "global", "manage_users", manageUsers|readUsers)
	g.add(p.Global.ReadUsers, "global", "read_users", readUsers)
	return g
}

// streamGrant returns what holds for a stream and for every topic in it.
func streamGrant(p *consumer.Permissions, streamID uint32) grant {
	var g grant
	global := p.Global
	g.add(global.ManageStreams, "global", "manage_streams", streamManager)
	g.add(global.ReadStreams, "global", "read_streams", streamReader)
	g.add(global.ManageTopics, "global", "manage_topics", topicManager)
	g.add(global.ReadTopics, "global", "read_topics", topicReader)
	g.add(global.PollMessages, "global", "poll_messages", pollMessages)
	g.add(global.SendMessages, "global", "send_messages", sendMessages)

	stream := p.Streams[streamID]
	scope := fmt.Sprint("streams.", streamID)
	g.add(stream.ManageStream, scope, "manage_stream", streamManager)
	g.add(stream.ReadStream, scope, "read_stream", streamReader)
	g.add(stream.ManageTopics, scope, "manage_topics", topicManager)
	g.add(stream.ReadTopics, scope, "read_topics", topicReader)
	g.add(stream.PollMessages, scope, "poll_messages", pollMessages)
	g.add(stream.SendMessages, scope, "send_messages", sendMessages)
	return g
}

// withTopic adds the flags on one topic to the grant on its stream.
func (g grant) withTopic(p *consumer.Permissions, streamID, topicID uint32) grant {
	topic := p.Streams[streamID].Topics[topicID]
	scope := fmt.Sprint("streams.", streamID, ".topics.", topicID)
	g.add(topic.ManageTopic, scope, "manage_topic", topicManager)
	g.add(topic.ReadTopic, scope, "read_topic", topicReader)
	g.add(topic.PollMessages, scope, "poll_messages", pollMessages)
	g.add(topic.SendMessages, scope, "send_messages", sendMessages)
	return g
}
