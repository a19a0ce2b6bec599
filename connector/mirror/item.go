package mirror

import (
	"slices"

	"iggybridge/internal/base/rawjson"
)

// usualItem is room enough, on the stack, for most items.
const usualItem = 768

// inItem rejects the fields of a record that describe the change rather than the entity.
func inItem(field []byte) bool {
	switch string(field) {
	case "op", "ordinal", "checksum", "timestamp", "actor_user_id", "kind",
		"consumer_groups_count", "members_count", "removed_partition_ids", "requested_op":
		return false
	}
	return true
}

// itemOf returns the item that a record sets.
func itemOf(record []byte) []byte {
	item := make(object, 0, usualItem)
	for name, value := range rawjson.Members(record) {
		if inItem(name) {
			item = item.add(name, value)
		}
	}
	return item.finish()
}

// itemsOfTopic returns the two items that a topic's record sets.
func itemsOfTopic(record []byte) (topicItem, partitionsItem []byte) {
	topic, partitions := make(object, 0, usualItem), make(object, 0, usualItem/2)
	for name, value := range rawjson.Members(record) {
		switch string(name) {
		case "group":
			partitions = partitions.add(name, []byte(`"partitions"`))
		case "stream_id", "stream_created_op", "topic_id", "topic_created_op", "partitions_count":
			partitions = partitions.add(name, value)
		}
		if inItem(name) && string(name) != "partitions_count" {
			topic = topic.add(name, value)
		}
	}
	return topic.finish(), partitions.finish()
}

// withField returns a copy of an item in which one field has this value.
func withField(item []byte, field string, value []byte) []byte {
	changed, found := make(object, 0, usualItem), false
	for name, old := range rawjson.Members(item) {
		if string(name) == field {
			old, found = value, true
		}
		changed = changed.add(name, old)
	}
	if !found {
		changed = changed.add([]byte(field), value)
	}
	return changed.finish()
}

// An object is the members of a JSON object that is being written, each behind a comma.
type object []byte

func (o object) add(name, value []byte) object {
	o = append(o, ',')
	o = rawjson.AppendText(o, name)
	o = append(o, ':')
	return append(o, value...)
}

// finish returns a copy with no room to spare, since a state keeps it.
func (o object) finish() []byte {
	return slices.Concat([]byte("{"), o[min(len(o), 1):], []byte("}"))
}
