package history

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/option"
	"iggybridge/internal/base/quote"
	"iggybridge/internal/base/rawjson"
)

// appendJSON numbers the lines of a log as a route numbers its events.
// The line before lends its memory.
func (e Entry) appendJSON(line []byte, before *event.Event) []byte {
	envelope := e.Envelope(before.Data)
	envelope.Source, envelope.Epoch, envelope.Seq = e.Source, "log", before.Seq+1
	*before = envelope
	return append(envelope.Append(line), '\n')
}

func (e Entry) appendText(line []byte) []byte {
	if e.Time.IsZero() {
		line = append(line, "(no time)           "...)
	} else {
		line = e.Time.UTC().AppendFormat(line, time.RFC3339)
	}
	if e.Gap != nil {
		line = append(line, "  GAP  "...)
	} else {
		line = append(strconv.AppendUint(append(line, "  op "...), e.Change.Op, 10), "  "...)
	}
	line = append(line, e.Summary()...)
	if e.Change != nil && !e.Change.Exact {
		line = append(line, " (inside a loss)"...)
	}
	return append(line, '\n')
}

// holds lists the groups of an entity's children.
var holds = map[iggy.Groups][]iggy.Groups{
	Server.Group:        {iggy.Streams, iggy.Users, iggy.Sessions},
	iggy.Streams:        {iggy.Topics},
	iggy.Topics:         {iggy.Partitions, iggy.ConsumerGroups},
	iggy.ConsumerGroups: {iggy.ConsumerGroupMembers},
	iggy.Users:          {iggy.PersonalAccessTokens},
}

func (s *State) children(parent Entity) (children []Entity) {
	for _, group := range holds[parent.Group] {
		children = append(children, s.List(parent, group)...)
	}
	return children
}

// A treeWriter writes entities, parents first, and keeps the first error.
type treeWriter struct {
	*State
	out          io.Writer
	asJSON       bool
	withDefaults bool
	err          error
}

func (s *State) writeTree(out io.Writer, root Entity, asJSON, withDefaults bool) error {
	w, roots := treeWriter{State: s, out: out, asJSON: asJSON, withDefaults: withDefaults}, []Entity{root}
	if root.Subject == "" {
		roots = s.children(Server)
	}
	for _, e := range roots {
		w.write(e, "", "")
	}
	return w.err
}

// write puts branch before the entity's own line, and indent before those under it.
func (w *treeWriter) write(e Entity, branch, indent string) {
	if w.err != nil {
		return
	}
	children := w.children(e)
	var permissions []Flags
	if w.asJSON {
		names, _ := json.Marshal(e.Names) // strings cannot fail
		_, w.err = fmt.Fprintf(w.out, `{"subject":%q,"names":%s,"item":%s}`+"\n", e.Subject, names, oneLine(e.Raw))
	} else if _, w.err = fmt.Fprintln(w.out, branch+describe(e, w.withDefaults)); e.Group == iggy.Users {
		permissions = w.Permissions(e)
	}

	left := len(permissions) + len(children)
	next := func() (string, string) {
		if left--; left == 0 {
			return indent + "└─ ", indent + "   "
		}
		return indent + "├─ ", indent + "│  "
	}
	for _, flags := range permissions {
		branch, _ := next()
		_, err := fmt.Fprintf(w.out, "%son %s: %s\n", branch, flags.Place(), plainList(flags.Set))
		w.err = cmp.Or(w.err, err)
	}
	for _, child := range children {
		branch, indent := next()
		w.write(child, branch, indent)
	}
}

// oneLine removes the line breaks that JSON allows between its tokens.
func oneLine(raw []byte) []byte {
	return slices.DeleteFunc(slices.Clone(raw), func(c byte) bool { return c == '\n' || c == '\r' })
}

func describe(e Entity, withDefaults bool) string {
	field := func(name string) string { return quote.Word(strings.Trim(string(rawjson.Get(e.Raw, name)), `"`)) }
	text, facts := fmt.Sprintf("%s %q", Noun(e.Group), e.Name()), []string(nil)
	switch e.Group {
	case iggy.Partitions:
		return "partitions: " + field("partitions_count")
	case iggy.ConsumerGroupMembers:
		return fmt.Sprintf("member %s  client %s, partitions %s", field("member_id"), field("client_id"), cmp.Or(e.PartitionIDs(), "none"))
	case iggy.Sessions:
		return fmt.Sprintf("session %s  of user %q", field("client_id"), e.Names.User)
	case iggy.PersonalAccessTokens:
		if facts = []string{"never expires"}; !e.Timestamp("expiry").IsZero() {
			facts[0] = "expires " + e.Timestamp("expiry").Format(time.RFC3339)
		}
	case iggy.Users:
		facts = append(facts, field("status"))
	}
	for name, stored := range rawjson.Members(rawjson.Get(e.Raw, "options")) {
		isDefault := string(rawjson.Get(stored, "explicit")) == "false"
		if isDefault && !withDefaults {
			continue
		}
		value := option.Word(string(name), rawjson.Text(rawjson.Get(stored, "value")))
		facts = append(facts, quote.Word(string(name))+"="+value)
	}
	if field("options_unreadable") == "true" {
		facts = append(facts, "options unreadable") // or it would seem to have the defaults
	}
	if facts == nil {
		return text
	}
	return text + "  " + strings.Join(facts, ", ")
}

// Timestamp returns a field that counts microseconds, or the zero time.
func (e Entity) Timestamp(field string) time.Time {
	micros, err := strconv.ParseInt(string(rawjson.Get(e.Raw, field)), 10, 64)
	if err != nil || micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

// PartitionIDs returns those that a member holds, as a comma list.
func (e Entity) PartitionIDs() string {
	return strings.Join(strings.FieldsFunc(string(rawjson.Get(e.Raw, "partition_ids")), func(c rune) bool { return c < '0' || c > '9' }), ", ")
}

func plainList(words []string) string {
	safe := make([]string, len(words))
	for i, word := range words {
		safe[i] = quote.Word(word)
	}
	return strings.Join(safe, ", ")
}

func writeAccess(out io.Writer, list []Rights, asJSON bool) error {
	if asJSON {
		lines := json.NewEncoder(out)
		for _, rights := range list {
			if err := lines.Encode(rights); err != nil {
				return err
			}
		}
		return nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "USER\tCAN\tVIA")
	for _, rights := range list {
		who, can := strconv.Quote(rights.Username), strings.Join(rights.Can.Names(), ", ")
		if rights.Topic != "" {
			who += " on topic " + strconv.Quote(rights.Topic)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", who, can, strings.Join(rights.Via, ", "))
	}
	return table.Flush()
}
