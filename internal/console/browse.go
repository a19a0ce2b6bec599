package console

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/option"
	"iggybridge/internal/base/rawjson"
	"iggybridge/internal/history"
)

// A browsePage shows the server, or one entity, at a moment. The entity is named
// by the keys stream, topic and consumer_group, or by user.
type browsePage struct {
	// Rest is the query without the moment, and Shortcuts set the moment.
	Rest      string
	Shortcuts []link
	At        history.Moment
	Known     history.Point

	Trail      []link
	Noun, Name string
	Facts      []fact
	Tables     []table[[]link]
	Access     *table[accessRow]
	// History is the entity's timeline, and Deeds that of a user as an actor.
	History, Deeds string
}

type fact struct{ Label, Value string }

type accessRow struct {
	history.Rights
	To string
}

func queryKey(noun string) string { return strings.ReplaceAll(noun, " ", "_") }

// A browser fills in a page from a state.
type browser struct {
	*browsePage
	state *history.State
	// top is the server's page at this moment.
	here, top address
}

func (c *console) browse(ctx context.Context, here address) (any, error) {
	now, timeless := time.Now(), here.With("at", "", "op", "")
	page := &browsePage{Rest: timeless.Query(), Shortcuts: []link{{"Now", timeless.String(), timeless.Query() == here.Query()}}}
	for _, back := range []time.Duration{time.Hour, 24 * time.Hour, 7 * 24 * time.Hour} {
		page.Shortcuts = append(page.Shortcuts, link{Text: span(back) + " ago", To: timeless.With("at", history.FormatTime(now.Add(-back).Truncate(time.Second))).String()})
	}
	var err error
	if page.At, err = (history.Words{At: here.Get("at"), Op: here.Get("op")}).Moment(now.Truncate(time.Second)); err != nil {
		return page, err
	}
	if !page.At.Time.IsZero() { // so that every link stays at this moment, however it was written
		here = here.With("at", history.FormatTime(page.At.Time))
	}
	return page, c.query(ctx, c.folds, func(ctx context.Context, f history.Feed) error {
		state, err := f.StateAt(ctx, page.At, iggy.Resource)
		if err != nil {
			return err
		}
		page.Known = state.Known
		return browser{page, state, here, address{page: here.page}.With("at", here.Get("at"), "op", here.Get("op"))}.fill()
	})
}

func (b browser) fill() (err error) {
	lineage := []iggy.Groups{iggy.Streams, iggy.Topics, iggy.ConsumerGroups}
	if b.here.Get("user") != "" {
		lineage = []iggy.Groups{iggy.Users}
	}
	e, created := history.Server, time.Time{}
	b.Trail = []link{{Text: "Server", To: b.top.String()}}
	for _, group := range lineage {
		name := b.here.Get(queryKey(history.Noun(group)))
		if name == "" {
			break
		}
		if e, err = b.state.Find(e, group, name); err != nil {
			return err
		}
		b.Trail = append(b.Trail, b.linkTo(e))
		created = cmp.Or(e.Timestamp("created_at"), e.Timestamp("user_created_at"), created)
	}
	b.Trail[len(b.Trail)-1].Current = true
	if e.Subject == "" {
		b.fillServer()
		return nil
	}

	b.Noun, b.Name = history.Noun(e.Group), visible(e.Name())
	b.Facts = []fact{{"Subject", e.Subject}}
	b.History = b.timeline(created, "subject", e.Subject)
	if e.Group != iggy.ConsumerGroups {
		b.Facts = append(b.Facts, fact{"Created", longTime(created)})
	}
	switch e.Group {
	case iggy.Streams:
		b.fillStream(e)
	case iggy.Topics:
		b.fillTopic(e)
	case iggy.ConsumerGroups:
		b.fillConsumerGroup(e)
	case iggy.Users:
		b.fillUser(e)
		b.Deeds = b.timeline(created, "actor", e.Name())
	}
	b.addOptions(e)
	return b.addAccess(e)
}

// timeline begins where the entity does, since its id or its name may have been another's before.
func (b browser) timeline(created time.Time, key, value string) string {
	to := address{page: "timeline"}.With(key, value)
	if until := cmp.Or(b.At.Time, b.Known.Time); b.At != (history.Moment{}) {
		to = to.With("until", history.FormatTime(until))
		if created.After(until) {
			created = until
		}
	}
	if !created.IsZero() {
		to = to.With("since", history.FormatTime(created))
	}
	return to.String()
}

func (b browser) linkTo(e history.Entity) link {
	n := e.Names
	return link{Text: visible(e.Name()), To: b.top.With("stream", n.Stream, "topic", n.Topic, "consumer_group", n.ConsumerGroup, "user", n.User).String()}
}

// addList adds the table of some entities of a group, with a row for each.
func (b browser) addList(group iggy.Groups, list []history.Entity, columns []string, row func(history.Entity) []link) {
	title := history.Noun(group) + "s"
	empty := "There were no " + title + "."
	if b.state.Lost.Has(group) {
		empty = "The " + title + " are not known, since this moment is inside a loss of their history."
	} else if !b.state.Groups.Has(group) {
		empty = "The feed does not carry " + title + ": add " + group.String() + " to BRIDGE_GROUPS."
	} else if b.here.Get("q") != "" {
		empty = "No name holds that text. Try a shorter one, or another moment."
	}
	b.Tables = append(b.Tables, paged(b.here, group.String(), list, row).titled(sentence(title), empty, columns...))
}

func (b browser) named(parent history.Entity, group iggy.Groups) []history.Entity {
	part := strings.ToLower(b.here.Get("q"))
	return slices.DeleteFunc(b.state.List(parent, group), func(e history.Entity) bool { return !strings.Contains(strings.ToLower(e.Name()), part) })
}

func (b browser) count(parent history.Entity, group iggy.Groups) string {
	if b.state.Lost.Has(group) {
		return "not known"
	}
	if !b.state.Groups.Has(group) {
		return "not carried"
	}
	return number(b.state.Count(parent, group))
}

func value(e history.Entity, field string) string {
	raw := rawjson.Get(e.Raw, field)
	return visible(cmp.Or(rawjson.Text(raw), string(raw)))
}

func (b browser) fillServer() {
	for _, group := range []iggy.Groups{iggy.Streams, iggy.Topics, iggy.ConsumerGroups, iggy.Users, iggy.Sessions} {
		b.Facts = append(b.Facts, fact{sentence(history.Noun(group)) + "s", b.count(history.Server, group)})
	}
	b.addList(iggy.Streams, b.named(history.Server, iggy.Streams), []string{"Name", "Topics", "Consumer groups", "Created"}, func(e history.Entity) []link {
		return cells(b.linkTo(e), b.count(e, iggy.Topics), b.count(e, iggy.ConsumerGroups), longTime(e.Timestamp("created_at")))
	})
	b.addList(iggy.Users, b.named(history.Server, iggy.Users), []string{"Name", "Status", "Tokens", "Created"}, func(e history.Entity) []link {
		return cells(b.linkTo(e), value(e, "status"), b.count(e, iggy.PersonalAccessTokens), longTime(e.Timestamp("user_created_at")))
	})
}

func (b browser) partitions(topic history.Entity) string {
	for _, e := range b.state.List(topic, iggy.Partitions) {
		return value(e, "partitions_count")
	}
	return "not carried"
}

func (b browser) fillStream(stream history.Entity) {
	b.addList(iggy.Topics, b.named(stream, iggy.Topics), []string{"Name", "Partitions", "Consumer groups", "Created"}, func(e history.Entity) []link {
		return cells(b.linkTo(e), b.partitions(e), b.count(e, iggy.ConsumerGroups), longTime(e.Timestamp("created_at")))
	})
}

func (b browser) fillTopic(topic history.Entity) {
	b.Facts = append(b.Facts, fact{"Partitions", b.partitions(topic)})
	b.addList(iggy.ConsumerGroups, b.named(topic, iggy.ConsumerGroups), []string{"Name", "Members"}, func(e history.Entity) []link {
		return cells(b.linkTo(e), b.count(e, iggy.ConsumerGroupMembers))
	})
}

func (b browser) fillConsumerGroup(group history.Entity) {
	b.addList(iggy.ConsumerGroupMembers, b.state.List(group, iggy.ConsumerGroupMembers), []string{"Member", "Client", "Partitions"}, func(e history.Entity) []link {
		return cells(link{Text: value(e, "member_id")}, value(e, "client_id"), visible(cmp.Or(e.PartitionIDs(), "none")))
	})
}

func (b browser) fillUser(user history.Entity) {
	b.Facts = append(b.Facts, fact{"Status", value(user, "status")})
	b.Tables = append(b.Tables, paged(b.here, "permissions", b.state.Permissions(user), func(f history.Flags) []link {
		place := link{Text: sentence(f.Place())}
		if f.Stream != "" {
			place.To = b.top.With("stream", f.Stream, "topic", f.Topic).String()
		}
		return cells(place, visible(strings.Join(f.Set, ", ")))
	}).titled("Permissions", "This user had no permissions.", "On", "Flags"))

	b.addList(iggy.PersonalAccessTokens, b.state.List(user, iggy.PersonalAccessTokens), []string{"Name", "Expires"}, func(e history.Entity) []link {
		if expiry := e.Timestamp("expiry"); !expiry.IsZero() {
			return cells(link{Text: visible(e.Name())}, longTime(expiry))
		}
		return cells(link{Text: visible(e.Name())}, "never")
	})
	sessions := slices.DeleteFunc(b.state.List(history.Server, iggy.Sessions), func(e history.Entity) bool { return e.Names.User != user.Name() })
	b.addList(iggy.Sessions, sessions, []string{"Client", "Session"}, func(e history.Entity) []link {
		return cells(link{Text: value(e, "client_id")}, value(e, "session"))
	})
}

func (b browser) addOptions(e history.Entity) {
	var rows [][]link
	for name, stored := range rawjson.Members(rawjson.Get(e.Raw, "options")) {
		chooser := "the server"
		if explicit, _ := strconv.ParseBool(string(rawjson.Get(stored, "explicit"))); explicit {
			chooser = "a user"
		}
		worded := option.Word(string(name), rawjson.Text(rawjson.Get(stored, "value")))
		rows = append(rows, cells(link{Text: visible(string(name))}, visible(worded), chooser))
	}
	if rows != nil || rawjson.Get(e.Raw, "options_unreadable") != nil {
		same := func(row []link) []link { return row }
		b.Tables = append(b.Tables, paged(b.here, "options", rows, same).titled("Options", "The server could not read them.", "Name", "Value", "Chosen by"))
	}
}

func (b browser) addAccess(e history.Entity) error {
	if e.Group != iggy.Streams && e.Group != iggy.Topics {
		return nil
	}
	empty := "Nobody had access."
	list, err := b.state.Access(e)
	if is[*history.Refusal](err) {
		empty = sentence(err.Error()) + "."
	} else if err != nil {
		return err
	}
	access := paged(b.here, "access", list, func(r history.Rights) accessRow {
		return accessRow{r, b.top.With("user", r.Username).String()}
	}).titled("Who had access", empty, history.AbilityNames...)
	b.Access = &access
	return nil
}
