package consumer

import (
	"path"
	"strconv"
	"strings"

	"github.com/tidwall/btree"
)

// A nameIndex finds subjects by name. Each key ends with its subject, so that
// entities which swap names in a rebuild do not disturb each other.
type nameIndex struct{ keys *btree.Set[string] }

// after returns a new index with the changes made.
func (x nameIndex) after(changes []change) nameIndex {
	keys := new(btree.Set[string])
	if x.keys != nil {
		keys = x.keys.Copy()
	}
	for _, c := range changes {
		if key := nameKey(c.before); key != "" {
			keys.Delete(key)
		}
		if key := nameKey(c.after); key != "" {
			keys.Insert(key)
		}
	}
	return nameIndex{keys}
}

// find returns the subject of the entity with this name in a collection such as "streams/3/topics", or "".
func (x nameIndex) find(collection, name string) (subject string) {
	if x.keys != nil {
		prefix := collection + strconv.Quote(name)
		x.keys.Ascend(prefix, func(key string) bool {
			if rest, found := strings.CutPrefix(key, prefix); found {
				subject = rest
			}
			return false
		})
	}
	return subject
}

func nameKey(item Item) string {
	var name string
	switch item := item.(type) {
	case Stream:
		name = item.Name
	case Topic:
		name = item.Name
	case ConsumerGroup:
		name = item.Name
	case User:
		name = item.Username
	default:
		return ""
	}
	subject := item.Subject()
	return path.Dir(subject) + strconv.Quote(name) + subject
}
