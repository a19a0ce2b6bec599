package inspect

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// names holds the last name that was seen for each subject. Unlike a mirror it
// needs no snapshot: an entity whose name has not come by is shown by its id.
type names map[string]string

// describe learns the name in a record or an item, and returns its entity and its main facts.
func (n names) describe(subject string, data []byte) string {
	var facts struct {
		Name, Username, Status, Reason string

		PartitionsCount *uint32  `json:"partitions_count"`
		PartitionIDs    []uint32 `json:"partition_ids"`
		PartitionID     *uint32  `json:"partition_id"`
		MemberID        *uint32  `json:"member_id"`
		UserID          *uint32  `json:"user_id"`
	}
	_ = json.Unmarshal(data, &facts) // a field of another type is left out
	former, name := n[subject], cmp.Or(facts.Name, facts.Username)
	if name != "" && !strings.Contains(subject, "/tokens/") {
		n[subject] = name
	}

	parts := []string{n.path(subject)}
	add := func(format string, args ...any) { parts = append(parts, fmt.Sprintf(format, args...)) }
	if former != "" && former != n[subject] {
		add("was %q", former)
	}
	if facts.UserID != nil && strings.HasPrefix(subject, "sessions/") {
		add("of %s", n.path(fmt.Sprint("users/", *facts.UserID)))
	}
	if facts.PartitionsCount != nil {
		add("%d partitions", *facts.PartitionsCount)
	}
	if facts.PartitionIDs != nil {
		add("holding %v", facts.PartitionIDs)
	}
	if facts.PartitionID != nil && facts.MemberID != nil {
		add("partition %d to member %d", *facts.PartitionID, *facts.MemberID)
	} else if facts.PartitionID != nil {
		add("partition %d to nobody", *facts.PartitionID)
	}
	if facts.Status != "" {
		add("status %q", facts.Status)
	}
	if facts.Reason != "" {
		add("reason %q", facts.Reason)
	}
	return strings.Join(parts, ", ")
}

// path turns a valid subject such as streams/3/topics/0 into `stream "orders" topic #0`.
func (n names) path(subject string) string {
	var words []string
	segments := strings.Split(subject, "/")
	for i := 1; i < len(segments); i += 2 {
		noun, id := strings.TrimSuffix(segments[i-1], "s"), segments[i]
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
	if len(segments)%2 == 1 {
		words = append(words, segments[len(segments)-1])
	}
	return strings.Join(words, " ")
}

// printable makes the start of any bytes safe for a terminal, and leaves JSON readable.
func printable(text []byte) string {
	const limit = 2000
	var b strings.Builder
	for _, r := range string(text) {
		if b.Len() >= limit {
			return b.String() + "…"
		}
		if strconv.IsPrint(r) && r != utf8.RuneError {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}
