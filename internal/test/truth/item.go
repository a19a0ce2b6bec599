package truth

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

const (
	streams        = "streams"
	topics         = "topics"
	partitions     = "partitions"
	consumerGroups = "consumer_groups"
	members        = "consumer_group_members"
	users          = "users"
	tokens         = "personal_access_tokens"
	sessions       = "sessions"
)

// AllGroups lists the groups of a feed that carries everything.
func AllGroups() []string {
	return []string{streams, topics, partitions, consumerGroups, members, users, tokens, sessions}
}

func isActivity(group string) bool { return group == members || group == sessions }

func groupOf(subject string) string {
	parts := strings.Split(subject, "/")
	switch collection := parts[(len(parts)-1)/2*2]; collection {
	case "members":
		return members
	case "tokens":
		return tokens
	default:
		return collection
	}
}

// streamOf returns the subject of an entity's stream, or an empty string.
func streamOf(subject string) string {
	parts := strings.Split(subject, "/")
	if parts[0] != streams {
		return ""
	}
	return parts[0] + "/" + parts[1]
}

// An item is an entity as JSON, or nil where there is none.
type item = json.RawMessage

// A state holds items by subject.
type state map[string]item

// namesOf returns the names of an entity and its parents.
func (s state) namesOf(subject string) map[string]string {
	if groupOf(subject) == sessions {
		owner := "users/" + string(field(s[subject], "user_id"))
		return map[string]string{"user": nameOf(s[owner])}
	}
	names := map[string]string{}
	parts := strings.Split(subject, "/")
	for end := 2; end <= len(parts); end += 2 {
		if name := nameOf(s[strings.Join(parts[:end], "/")]); name != "" {
			names[strings.TrimSuffix(parts[end-2], "s")] = name
		}
	}
	return names
}

// childrenOf counts, by group, what an entity holds.
func (s state) childrenOf(parent string) map[string]int {
	counts := map[string]int{}
	for subject := range s {
		if strings.HasPrefix(subject, parent+"/") {
			counts[groupOf(subject)]++
		}
	}
	return counts
}

func orNil(value item) item {
	if string(value) == "null" {
		return nil
	}
	return value
}

func equal(a, b item) bool {
	return bytes.Equal(a, b) || reflect.DeepEqual(decode(a), decode(b))
}

func decode(raw item) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // what is absent stays nil
	return value
}

func fields(of item) (all map[string]item) {
	_ = json.Unmarshal(of, &all) // what is absent has none
	return all
}

func field(of item, name string) item { return fields(of)[name] }

func nameOf(of item) string {
	var named struct{ Name, Username string }
	_ = json.Unmarshal(of, &named) // what is absent has none
	return named.Name + named.Username
}

// sameEntity reports whether two items of one subject are versions of the same entity.
func sameEntity(a, b item) bool {
	if a == nil || b == nil {
		return false
	}
	identity := []string{"stream_created_op", "topic_created_op", "created_at", "user_created_at", "client_id", "session", "expiry"}
	first, second := fields(a), fields(b)
	return !slices.ContainsFunc(identity, func(name string) bool { return !equal(first[name], second[name]) })
}
