package inspect

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// names holds the last name that was seen for each subject. Unlike a mirror it
// needs no snapshot: an entity whose name has not come by is shown by its id.
type names map[string]string

// facts are the fields of a record or an item that are worth showing.
type facts struct {
	Name, Username, Status, Reason string

	PartitionsCount *uint32  `json:"partitions_count"`
	PartitionIDs    []uint32 `json:"partition_ids"`
	PartitionID     *uint32  `json:"partition_id"`
	MemberID        *uint32  `json:"member_id"`
	UserID          *uint32  `json:"user_id"`
}

func (n names) learn(subject string, found facts) {
	if strings.Contains(subject, "/tokens/") {
		return // a token's name is in its subject
	}
	if found.Name != "" {
		n[subject] = found.Name
	} else if found.Username != "" {
		n[subject] = found.Username
	}
}

// describe learns the name in a record or an item, and returns its entity and its main facts.
func (n names) describe(subject string, data []byte) string {
	var found facts
	_ = json.Unmarshal(data, &found) // a field of another type is left out
	former := n[subject]
	n.learn(subject, found)

	parts := []string{n.path(subject)}
	add := func(format string, args ...any) { parts = append(parts, fmt.Sprintf(format, args...)) }
	if former != "" && former != n[subject] {
		add("was %q", former)
	}
	if found.UserID != nil && strings.HasPrefix(subject, "sessions/") {
		add("of %s", n.user(*found.UserID))
	}
	if found.PartitionsCount != nil {
		add("%d partitions", *found.PartitionsCount)
	}
	if found.PartitionIDs != nil {
		add("holding %v", found.PartitionIDs)
	}
	if found.PartitionID != nil && found.MemberID != nil {
		add("partition %d to member %d", *found.PartitionID, *found.MemberID)
	} else if found.PartitionID != nil {
		add("partition %d to nobody", *found.PartitionID)
	}
	if found.Status != "" {
		add("status %q", found.Status)
	}
	if found.Reason != "" {
		add("reason %q", found.Reason)
	}
	return strings.Join(parts, ", ")
}

func (n names) user(id uint32) string { return n.path(fmt.Sprint("users/", id)) }

// path turns a valid subject such as streams/3/topics/0 into `stream "orders" topic #0`.
func (n names) path(subject string) string {
	var words []string
	segments := strings.Split(subject, "/")
	for i := 1; i < len(segments); i += 2 {
		noun := strings.TrimSuffix(segments[i-1], "s")
		id := segments[i]
		name := n[strings.Join(segments[:i+1], "/")]
		if noun == "token" {
			decoded, _ := base64.RawURLEncoding.DecodeString(id) // else the id is shown
			name = string(decoded)
		}
		if name == "" {
			words = append(words, noun, "#"+id)
		} else {
			words = append(words, noun, strconv.Quote(name))
		}
	}
	if len(segments)%2 == 1 { // it ends without an id, as in "partitions"
		words = append(words, segments[len(segments)-1])
	}
	return strings.Join(words, " ")
}
