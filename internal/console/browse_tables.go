package console

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/option"
	"iggybridge/internal/base/rawjson"
	"iggybridge/internal/history"
)

func (f filler) fillServer() {
	for _, group := range []iggy.Groups{iggy.Streams, iggy.Topics, iggy.ConsumerGroups, iggy.Users, iggy.Sessions} {
		f.addFact(sentence(plural(group)), f.count(history.Server, group))
	}

	streams := f.searched(history.Server, iggy.Streams)
	f.addList(iggy.Streams, streams, []string{"Name", "Topics", "Consumer groups", "Created"}, func(e history.Entity) []link {
		return cells(f.linkTo(e), f.count(e, iggy.Topics), f.count(e, iggy.ConsumerGroups), f.time(e.Created()))
	})

	f.addFound(history.Server, iggy.Topics)
	f.addFound(history.Server, iggy.ConsumerGroups)
	f.addFound(history.Server, iggy.PersonalAccessTokens)

	users := f.searched(history.Server, iggy.Users)
	f.addList(iggy.Users, users, []string{"Name", "Status", "Tokens", "Created"}, func(e history.Entity) []link {
		return cells(f.linkTo(e), fieldText(e, "status"), f.count(e, iggy.PersonalAccessTokens), f.time(e.Created()))
	})
}

func (f filler) fillStream(stream history.Entity) {
	topics := f.searched(stream, iggy.Topics)
	f.addList(iggy.Topics, topics, []string{"Name", "Partitions", "Consumer groups", "Created"}, func(e history.Entity) []link {
		return cells(f.linkTo(e), f.partitions(e), f.count(e, iggy.ConsumerGroups), f.time(e.Created()))
	})
	f.addFound(stream, iggy.ConsumerGroups)
}

// addFound adds what a search finds further down than the page would show.
func (f filler) addFound(parent history.Entity, group iggy.Groups) {
	if f.here.Get("q") == "" {
		return
	}
	found := f.searched(parent, group)
	if len(found) == 0 {
		return
	}
	f.addList(group, found, []string{"Name", "In"}, func(e history.Entity) []link {
		holder := cmp.Or(e.Names.Stream, e.Names.User)
		if group == iggy.ConsumerGroups {
			holder += " / " + e.Names.Topic
		}
		return cells(f.linkTo(e), visible(holder))
	})
}

func (f filler) fillTopic(topic history.Entity) {
	f.addFact("Partitions", f.partitions(topic))
	groups := f.searched(topic, iggy.ConsumerGroups)
	f.addList(iggy.ConsumerGroups, groups, []string{"Name", "Members"}, func(e history.Entity) []link {
		return cells(f.linkTo(e), f.count(e, iggy.ConsumerGroupMembers))
	})
}

func (f filler) fillConsumerGroup(group history.Entity) {
	members := f.state.List(group, iggy.ConsumerGroupMembers)
	f.addList(iggy.ConsumerGroupMembers, members, []string{"Member", "Client", "Partitions"}, func(e history.Entity) []link {
		return cells(link{Text: fieldText(e, "member_id")}, fieldText(e, "client_id"), visible(e.PartitionIDs()))
	})
}

func (f filler) fillUser(user history.Entity) {
	f.addFact("Status", fieldText(user, "status"))
	f.addPermissions(user)

	tokens := f.state.List(user, iggy.PersonalAccessTokens)
	f.addList(iggy.PersonalAccessTokens, tokens, []string{"Name", "Expires"}, func(e history.Entity) []link {
		expires := "never"
		if expiry := e.Timestamp("expiry"); !expiry.IsZero() {
			expires = f.time(expiry)
		}
		return cells(link{Text: visible(e.Name())}, expires)
	})

	sessions := f.state.List(history.Server, iggy.Sessions)
	sessions = slices.DeleteFunc(sessions, func(e history.Entity) bool { return e.Names.User != user.Name() })
	f.addList(iggy.Sessions, sessions, []string{"Client", "Session"}, func(e history.Entity) []link {
		return cells(link{Text: fieldText(e, "client_id")}, fieldText(e, "session"))
	})
}

func (f filler) addPermissions(user history.Entity) {
	t := paged(f.here, "permissions", f.state.Permissions(user), func(flags history.Flags) []link {
		target := link{Text: sentence(flags.Target())}
		if flags.Stream != "" {
			target.To = f.server.with("stream", flags.Stream).with("topic", flags.Topic).String()
		}
		return cells(target, visible(strings.Join(flags.Set, ", ")))
	})
	t.Title = "Permissions"
	t.Columns = []string{"On", "Flags"}
	t.Empty = "This user had no permissions."
	f.page.Tables = append(f.page.Tables, t)
}

func (f filler) addOptions(e history.Entity) {
	var rows [][]link
	for name, stored := range rawjson.Members(rawjson.Get(e.Raw, "options")) {
		chooser := "the server"
		if explicit, _ := strconv.ParseBool(string(rawjson.Get(stored, "explicit"))); explicit {
			chooser = "a user"
		}
		value := option.Word(string(name), rawjson.Text(rawjson.Get(stored, "value")))
		rows = append(rows, cells(link{Text: visible(string(name))}, visible(value), chooser))
	}
	unreadable := rawjson.Get(e.Raw, "options_unreadable") != nil
	if len(rows) == 0 && !unreadable {
		return
	}
	t := paged(f.here, "options", rows, func(row []link) []link { return row })
	t.Title = "Options"
	t.Columns = []string{"Name", "Value", "Chosen by"}
	t.Empty = "The server could not read them."
	f.page.Tables = append(f.page.Tables, t)
}

func (f filler) addAccess(e history.Entity) error {
	if e.Group != iggy.Streams && e.Group != iggy.Topics {
		return nil
	}
	list, err := f.state.Access(e)
	refused := is[*history.Refusal](err) // the rest of the page holds all the same
	if err != nil && !refused {
		return err
	}
	t := paged(f.here, "access", list, func(rights history.Rights) accessRow {
		return accessRow{AccessLine: history.AccessLine{Rights: rights}, UserPage: f.server.with("user", rights.Username).String()}
	})
	t.Title = "Who had access"
	t.Empty = "Nobody had access."
	if refused {
		t.Empty = sentence(err.Error()) + "."
	}
	f.page.Access = &t
	return nil
}

// addList adds the table of some entities of a group, with a row for each.
func (f filler) addList(group iggy.Groups, list []history.Entity, columns []string, row func(history.Entity) []link) {
	t := paged(f.here, group.String(), list, row)
	t.Title = sentence(plural(group))
	t.Columns = columns
	t.Empty = f.whyEmpty(group)
	f.page.Tables = append(f.page.Tables, t)
}

func (f filler) whyEmpty(group iggy.Groups) string {
	switch {
	case f.state.Lost.Has(group):
		return "The " + plural(group) + " are not known, since this moment is inside a loss of their history."
	case !f.state.Groups.Has(group):
		return "The feed does not carry " + plural(group) + ": add " + group.String() + " to BRIDGE_GROUPS."
	case f.here.Get("q") != "":
		return "No " + history.Noun(group) + " had such a name."
	}
	return "There were no " + plural(group) + "."
}

// searched lists the entities whose names hold the text of the key "q".
func (f filler) searched(parent history.Entity, group iggy.Groups) []history.Entity {
	return slices.DeleteFunc(f.state.List(parent, group), func(e history.Entity) bool { return !f.isSearched(e.Name()) })
}

func (f filler) isSearched(name string) bool {
	text := strings.TrimSpace(f.here.Get("q"))
	return strings.Contains(strings.ToLower(name), strings.ToLower(text))
}

func (f filler) count(parent history.Entity, group iggy.Groups) string {
	if f.state.Lost.Has(group) {
		return "not known"
	}
	if !f.state.Groups.Has(group) {
		return "not carried"
	}
	return number(f.state.Count(parent, group))
}

func (f filler) partitions(topic history.Entity) string {
	found := f.state.List(topic, iggy.Partitions) // one entity stands for all of a topic's
	if len(found) == 0 {
		return "not carried"
	}
	return fieldText(found[0], "partitions_count")
}

func plural(group iggy.Groups) string { return history.Noun(group) + "s" }

// fieldText returns the text of a field that is a string, and otherwise its JSON.
func fieldText(e history.Entity, field string) string {
	raw := rawjson.Get(e.Raw, field)
	if text := rawjson.Text(raw); text != "" {
		return visible(text)
	}
	return visible(string(raw))
}
