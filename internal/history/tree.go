package history

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/option"
	"iggybridge/internal/base/quote"
	"iggybridge/internal/base/rawjson"
)

// childGroups lists the groups of an entity's children, by its own.
var childGroups = map[iggy.Groups][]iggy.Groups{
	Server.Group:        {iggy.Streams, iggy.Users, iggy.Sessions},
	iggy.Streams:        {iggy.Topics},
	iggy.Topics:         {iggy.Partitions, iggy.ConsumerGroups},
	iggy.ConsumerGroups: {iggy.ConsumerGroupMembers},
	iggy.Users:          {iggy.PersonalAccessTokens},
}

// leadsTo reports whether a group is one of the wanted, or its entities can hold one that is.
func leadsTo(group, wanted iggy.Groups) bool {
	return wanted.Has(group) || slices.ContainsFunc(childGroups[group], func(child iggy.Groups) bool { return leadsTo(child, wanted) })
}

// A treeWriter writes entities, parents first.
type treeWriter struct {
	state *State
	out   io.Writer
	zone  *time.Location
	// groups are those to write. As text, their parents come too.
	groups       iggy.Groups
	asJSON       bool
	withDefaults bool
	// grants are those on the root, if that is a stream.
	grants []grantee
}

func (w treeWriter) children(parent Entity) []Entity {
	var children []Entity
	for _, group := range childGroups[parent.Group] {
		if leadsTo(group, w.groups) {
			children = append(children, w.state.List(parent, group)...)
		}
	}
	return children
}

// write writes an entity and all that it holds. The server has no line of its own.
func (w treeWriter) write(root Entity) error {
	tops := []Entity{root}
	if root.IsServer() {
		tops = w.children(Server)
	}
	for _, e := range tops {
		var err error
		if w.asJSON {
			err = w.writeJSON(e)
		} else {
			err = w.writeText(e, "", "")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w treeWriter) writeJSON(e Entity) error {
	if w.groups.Has(e.Group) {
		names, _ := json.Marshal(e.Names) // strings cannot fail
		line := fmt.Appendf(nil, `{"subject":%q,"names":%s,"item":%s`, e.Subject, names, oneLine(e.Raw))
		if e.Group == iggy.Streams && len(w.grants) > 0 {
			grants, _ := json.Marshal(w.grants) // nor can numbers
			line = fmt.Appendf(line, `,"grants":%s`, grants)
		}
		if err := writeJSONLine(w.out, append(line, '}')); err != nil {
			return err
		}
	}
	for _, child := range w.children(e) {
		if err := w.writeJSON(child); err != nil {
			return err
		}
	}
	return nil
}

// oneLine removes the line breaks that JSON allows between its tokens.
func oneLine(raw []byte) []byte {
	return slices.DeleteFunc(slices.Clone(raw), func(c byte) bool { return c == '\n' || c == '\r' })
}

// writeText puts branch before the entity's own line, and indent before those under it.
func (w treeWriter) writeText(e Entity, branch, indent string) error {
	if _, err := fmt.Fprintln(w.out, branch+w.describe(e)); err != nil {
		return err
	}
	children := w.children(e)
	permissions := w.permissionLines(e)

	branches := len(permissions) + len(children)
	for i, line := range permissions {
		fork, _ := branchLines(i, branches)
		if _, err := fmt.Fprintln(w.out, indent+fork+line); err != nil {
			return err
		}
	}
	for i, child := range children {
		fork, stem := branchLines(len(permissions)+i, branches)
		if err := w.writeText(child, indent+fork, indent+stem); err != nil {
			return err
		}
	}
	return nil
}

func (w treeWriter) permissionLines(e Entity) (lines []string) {
	switch {
	case e.Group == iggy.Streams:
		for _, grants := range w.grants {
			lines = append(lines, grants.describe())
		}
	case e.Group == iggy.Users && w.groups.Has(iggy.Users):
		for _, flags := range w.state.Permissions(e) {
			lines = append(lines, fmt.Sprintf("on %s: %s", flags.Target(), wordList(flags.Set)))
		}
	}
	return lines
}

// branchLines returns what to draw before one of some branches, and before the lines under it.
func branchLines(index, branches int) (fork, stem string) {
	if index == branches-1 {
		return "└─ ", "   "
	}
	return "├─ ", "│  "
}

func (w treeWriter) describe(e Entity) string {
	var facts []string
	switch e.Group {
	case iggy.Partitions:
		return "partitions: " + fieldWord(e, "partitions_count")
	case iggy.ConsumerGroupMembers:
		return fmt.Sprintf("member %s  client %s, partitions %s", fieldWord(e, "member_id"), fieldWord(e, "client_id"), e.PartitionIDs())
	case iggy.Sessions:
		return fmt.Sprintf("session %s  of user %q", fieldWord(e, "client_id"), e.Names.User)
	case iggy.PersonalAccessTokens:
		facts = append(facts, w.describeExpiry(e))
	case iggy.Users:
		facts = append(facts, fieldWord(e, "status"))
	}
	facts = append(facts, w.describeOptions(e)...)

	text := fmt.Sprintf("%s %q", Noun(e.Group), e.Name())
	if len(facts) == 0 {
		return text
	}
	return text + "  " + strings.Join(facts, ", ")
}

func (w treeWriter) describeExpiry(token Entity) string {
	expiry := token.Timestamp("expiry")
	if expiry.IsZero() {
		return "never expires"
	}
	return "expires " + expiry.In(w.zone).Format(time.RFC3339)
}

func (w treeWriter) describeOptions(e Entity) []string {
	var facts []string
	for name, stored := range rawjson.Members(rawjson.Get(e.Raw, "options")) {
		isDefault := string(rawjson.Get(stored, "explicit")) == "false"
		if isDefault && !w.withDefaults {
			continue
		}
		value := option.Word(string(name), rawjson.Text(rawjson.Get(stored, "value")))
		facts = append(facts, quote.Word(string(name))+"="+value)
	}
	if fieldWord(e, "options_unreadable") == "true" {
		facts = append(facts, "options unreadable") // or it would seem to have the defaults
	}
	return facts
}

// fieldWord returns the value of a field, safe for a terminal.
func fieldWord(e Entity, field string) string {
	value := string(rawjson.Get(e.Raw, field))
	return quote.Word(strings.Trim(value, `"`))
}

// wordList returns a comma list that is safe for a terminal.
func wordList(words []string) string {
	safe := make([]string, len(words))
	for i, word := range words {
		safe[i] = quote.Word(word)
	}
	return strings.Join(safe, ", ")
}
