package where

import (
	"maps"

	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
)

var (
	actions = []string{string(entity.Created), string(entity.Updated), string(entity.Deleted)}
	causes  = []string{
		string(entity.CauseRecord), string(entity.CauseCascade), string(entity.CauseSnapshot), string(entity.CauseInitial), string(entity.CauseScope),
	}
	permissions = []string{
		"manage_servers", "read_servers", "manage_users", "read_users", "manage_streams", "read_streams", "manage_topics", "read_topics",
		"poll_messages", "send_messages", "manage_stream", "read_stream", "manage_topic", "read_topic",
	}
	// username is a form of its own so that reading it is noticed.
	username = &form{class: textClass}
)

// changeFields describes the data of an entity event. Blank holds "" where a gap can come too.
func changeFields(blank ...string) map[string]shape {
	group := oneOf("group", append(iggy.Known.Names(), blank...)...)
	kind := oneOf("kind", append(iggy.Known.Kinds(), "")...)
	group[0].owners, kind[0].owners = map[string]iggy.Groups{}, map[string]iggy.Groups{}
	counts := map[string]shape{}
	for g := range iggy.Known.Each() {
		counts[g.String()] = anyNumber
		group[0].owners[g.String()] = g
		for _, name := range g.Kinds() {
			kind[0].owners[name] = g
		}
	}
	permission := oneOf("a permission", permissions...)
	permission[0].owners = map[string]iggy.Groups{}
	for _, name := range permissions {
		permission[0].owners[name] = iggy.Users
	}
	grants := listOf(closedMap("a grant", map[string]shape{
		"permission": permission, "stream_id": anyNumber, "topic_id": anyNumber, "stream": anyText, "topic": anyText,
	}))
	item := union(openMap(itemFields(group, kind), anything), null)
	return map[string]shape{
		"group": group, "kind": kind,
		"action": oneOf("action", append(blank, actions...)...),
		"cause":  oneOf("cause", append(blank, causes...)...),
		"op":     anyNumber, "exact": anyBool, "summary": anyText,
		"before": item, "after": item, "record": item,
		"granted": grants, "revoked": grants,
		"changes": listOf(closedMap("a change", map[string]shape{"path": pointer, "from": anything, "to": anything})),
		"removed": closedMap("removed", counts),
		"actor":   closedMap("actor", map[string]shape{"user_id": anyNumber, "username": {username}}),
		"names": closedMap("names", map[string]shape{
			"stream": anyText, "topic": anyText, "consumer_group": anyText, "user": anyText, "token": anyText,
		}),
	}
}

// itemFields describes those fields of items and records whose types are certain. A newer server adds others.
func itemFields(group, kind shape) map[string]shape {
	option := openMap(map[string]shape{"value": anyText, "kind": anyText, "explicit": anyBool}, anything)
	fields := map[string]shape{"group": group, "kind": kind, "options": union(openMap(nil, option), null)}
	for _, name := range []string{"name", "username", "status", "reason", "checksum"} {
		fields[name] = union(anyText, null)
	}
	for _, name := range []string{
		"op", "ordinal", "timestamp", "actor_user_id", "requested_op", "created_at", "stream_id", "stream_created_op", "topic_id", "topic_created_op",
		"group_id", "member_id", "user_id", "user_created_at", "partition_id", "partitions_count", "consumer_groups_count", "members_count",
	} {
		fields[name] = union(anyNumber, null)
	}
	return fields
}

func filterVariables() map[string]shape {
	shapes := changeFields()
	shapes["id"] = anyText
	return shapes
}

func bodyVariables() map[string]shape {
	shapes := changeFields("")
	data := maps.Clone(shapes)
	maps.Copy(data, map[string]shape{
		"omitted": listOf(anyText), "reason": anyText, "lost": listOf(shapes["group"]), "resync": anyBool, "skipped_id": anyText,
		"test": anyBool,
	})
	eventTypes := []string{event.EntityPrefix + string(event.KindGap)}
	for _, group := range iggy.Known.Names() {
		for _, action := range actions {
			eventTypes = append(eventTypes, event.EntityPrefix+group+"."+action)
		}
	}
	attributes := map[string]shape{"type": oneOf("event.type", eventTypes...), "data": closedMap("event.data", data)}
	for _, name := range []string{"specversion", "id", "source", "subject", "time", "datacontenttype", "logid", "epoch", "seq", "prevepoch", "prevseq"} {
		attributes[name] = anyText
	}
	shapes["id"] = anyText
	shapes[eventName] = closedMap(eventName, attributes)
	return shapes
}
