package iggytest

import (
	"encoding/binary"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Permission is the path of one flag in a user's permissions: global.manage_servers, streams.3.read_stream
// or streams.3.topics.0.poll_messages.
type Permission string

// Global is a permission for the whole server, such as manage_servers.
func Global(flag string) Permission { return Permission("global." + flag) }

// OnStream is a permission for one stream, such as read_stream.
func OnStream(streamID uint32, flag string) Permission {
	return Permission(fmt.Sprintf("streams.%d.%s", streamID, flag))
}

// OnTopic is a permission for one topic, such as poll_messages.
func OnTopic(streamID, topicID uint32, flag string) Permission {
	return OnStream(streamID, fmt.Sprintf("topics.%d.%s", topicID, flag))
}

// flagNames has the flags of the server, of a stream and of a topic, in the order of their bits.
var flagNames = [...][]string{
	{
		"manage_servers", "read_servers", "manage_users", "read_users", "manage_streams", "read_streams",
		"manage_topics", "read_topics", "poll_messages", "send_messages",
	},
	{"manage_stream", "read_stream", "manage_topics", "read_topics", "poll_messages", "send_messages"},
	{"manage_topic", "read_topic", "poll_messages", "send_messages"},
}

const (
	manageServers = 1 << 0
	everyFlag     = 1<<10 - 1
)

var permissionPath = regexp.MustCompile(`^(?:global|streams\.(\d{1,9})(?:\.topics\.(\d{1,9}))?)\.(\w+)$`)

func (p Permission) parse() (scope key, bit uint32) {
	if match := permissionPath.FindStringSubmatch(string(p)); match != nil {
		for _, digits := range match[1:3] {
			if id, err := strconv.Atoi(digits); err == nil {
				scope = scope.child(uint32(id))
			}
		}
		if i := slices.Index(flagNames[len(scope)/idSize], match[3]); i >= 0 {
			return scope, 1 << i
		}
	}
	panic(fmt.Sprintf("iggytest: Iggy has no permission %q", p))
}

// permissions hold a bit for each flag, under the key of the server (root), a stream or a topic.
// A topic's stream is always there too. A stored value never changes, and nil is a user without any.
type permissions map[key]uint32

func (p permissions) granting(granted []Permission) permissions {
	next := permissions{root: 0}
	maps.Copy(next, p)
	for _, permission := range granted {
		scope, bit := permission.parse()
		next[scope] |= bit
		stream := scope[:min(len(scope), idSize)]
		if _, listed := next[stream]; !listed {
			next[stream] = 0
		}
	}
	return next
}

func (p permissions) revoking(revoked []Permission) permissions {
	next := p.granting(nil)
	for _, permission := range revoked {
		scope, bit := permission.parse()
		next[scope] &^= bit
	}
	for _, scope := range slices.Backward(slices.Sorted(maps.Keys(next))) { // topics before their stream
		if scope != root && next[scope] == 0 && len(next.children(scope)) == 0 {
			delete(next, scope)
		}
	}
	return next
}

// without drops the rights on a stream or topic.
func (p permissions) without(deleted key) permissions {
	next := maps.Clone(p)
	maps.DeleteFunc(next, func(scope key, _ uint32) bool { return strings.HasPrefix(string(scope), string(deleted)) })
	return next
}

func (p permissions) children(owner key) []key {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p)), func(scope key) bool {
		return len(scope) != len(owner)+idSize || scope[:len(owner)] != owner
	})
}

func (p permissions) String() string {
	if p == nil {
		return "null"
	}
	return fmt.Sprintf(`{"global":{%s},"streams":%s}`, p.flags(root), p.childrenJSON(root))
}

func (p permissions) flags(scope key) string {
	var fields []string
	for i, name := range flagNames[len(scope)/idSize] {
		fields = append(fields, fmt.Sprintf(`"%s":%t`, name, p[scope]>>i&1 == 1))
	}
	return strings.Join(fields, ",")
}

func (p permissions) childrenJSON(owner key) string {
	var objects []string
	for _, scope := range p.children(owner) {
		fields := p.flags(scope)
		if owner == root {
			fields += `,"topics":` + p.childrenJSON(scope)
		}
		objects = append(objects, fmt.Sprintf(`"%d":{%s}`, binary.BigEndian.Uint32([]byte(scope[len(owner):])), fields))
	}
	if objects == nil {
		return "null"
	}
	return "{" + strings.Join(objects, ",") + "}"
}
