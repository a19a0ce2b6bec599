package entity

import (
	"strconv"
	"strings"

	"iggybridge/internal/base/rawjson"
)

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// appendDifferences descends where both values are objects.
func appendDifferences(list []Difference, path string, from, to []byte) []Difference {
	if !rawjson.IsObject(from) || !rawjson.IsObject(to) {
		from, to = nilToNull(from), nilToNull(to)
		if !rawjson.Equal(from, to) {
			list = append(list, Difference{path, from, to})
		}
		return list
	}
	type member struct{ name, value []byte }
	unmatched := make([]member, 0, 16)
	for name, value := range rawjson.Members(to) {
		unmatched = append(unmatched, member{name, value})
	}
	compare := func(name, from, to []byte) {
		if string(from) != string(to) {
			list = appendDifferences(list, path+"/"+pointerEscaper.Replace(string(name)), from, to)
		}
	}
	// Members nearly always keep their order, so the index is made only once one does not.
	var index map[string][]byte
	for name, value := range rawjson.Members(from) {
		if index == nil && len(unmatched) > 0 && string(unmatched[0].name) == string(name) {
			compare(name, value, unmatched[0].value)
			unmatched = unmatched[1:]
			continue
		}
		if index == nil {
			index = make(map[string][]byte, len(unmatched))
			for _, m := range unmatched {
				index[string(m.name)] = m.value
			}
		}
		compare(name, value, index[string(name)])
		delete(index, string(name))
	}
	for _, m := range unmatched {
		if index == nil || index[string(m.name)] != nil {
			compare(m.name, nil, m.value)
		}
	}
	return list
}

// grantsOf lists the flags that are set in a user's item, without the names of
// their streams and topics. Rights that a flag implies are not added.
func grantsOf(user []byte) (grants []Grant) {
	permissions := rawjson.Get(user, "permissions")
	var streams []byte
	for name, value := range rawjson.Members(permissions) {
		switch string(name) {
		case "global":
			grants, _ = appendFlags(grants, value, Grant{})
		case "streams":
			streams = value
		}
	}
	for key, onStream := range rawjson.Members(streams) {
		stream, _ := parseID(key)
		var topics []byte
		grants, topics = appendFlags(grants, onStream, Grant{StreamID: &stream})
		for key, onTopic := range rawjson.Members(topics) {
			topic, _ := parseID(key)
			grants, _ = appendFlags(grants, onTopic, Grant{StreamID: &stream, TopicID: &topic})
		}
	}
	return grants
}

// appendFlags adds the flags that are set in one place, and returns those of its topics.
func appendFlags(grants []Grant, flags []byte, place Grant) (_ []Grant, topics []byte) {
	for name, value := range rawjson.Members(flags) {
		if string(value) == "true" {
			place.Permission = string(name)
			grants = append(grants, place)
		} else if string(name) == "topics" {
			topics = value
		}
	}
	return grants, topics
}

// subject names what the grant is limited to, if anything.
func (g Grant) subject() (subject string) {
	if g.StreamID != nil {
		subject = "streams/" + strconv.FormatUint(uint64(*g.StreamID), 10)
	}
	if g.TopicID != nil {
		subject += "/topics/" + strconv.FormatUint(uint64(*g.TopicID), 10)
	}
	return subject
}

// grantsOnlyIn returns those of some grants that others lack.
func grantsOnlyIn(some, others []Grant) (grants []Grant) {
	shared := map[[2]string]bool{}
	for _, g := range others {
		shared[[2]string{g.Permission, g.subject()}] = true
	}
	for _, g := range some {
		if !shared[[2]string{g.Permission, g.subject()}] {
			grants = append(grants, g)
		}
	}
	return grants
}
