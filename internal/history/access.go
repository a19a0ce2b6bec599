package history

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/connector/mirror"
)

// An accessQuestion names what is asked about. What is empty stands for all.
type accessQuestion struct{ stream, topic, user string }

// A timedAccessQuestion is about a period, or else about a moment.
type timedAccessQuestion struct {
	accessQuestion
	isPeriod bool
	during   window
	at       Moment
}

func readAccess(w Words, now time.Time) (q timedAccessQuestion, err error) {
	q.accessQuestion = accessQuestion{stream: w.Stream, topic: w.Topic, user: w.User}
	q.isPeriod = w.Since != ""
	switch {
	case w.Stream == "" && w.Topic != "":
		return q, &WordError{"stream", "is required with a topic"}
	case !q.isPeriod && w.Until != "":
		return q, &WordError{"since", "is required for a period: name its start too"}
	case q.isPeriod && (w.At != "" || w.Op != ""):
		return q, &WordError{"since", "cannot be combined with a moment: choose one"}
	case q.isPeriod:
		q.during, err = w.window(now)
	default:
		q.at, err = w.Moment(now)
	}
	return q, err
}

func (q accessQuestion) answerAt(at Moment) Answer {
	return func(ctx context.Context, f Feed, out io.Writer, format Format) error {
		list, err := q.rightsAt(ctx, f, at)
		if err != nil {
			return err
		}
		return accessWriter{out: out, format: format, topic: q.topic}.writeRights(list)
	}
}

func (q accessQuestion) rightsAt(ctx context.Context, f Feed, at Moment) ([]Rights, error) {
	pinned, err := f.pin(ctx)
	if err != nil {
		return nil, err
	}
	var (
		state *State
		names *census
	)
	if q.user == "" {
		state, err = f.stateAt(ctx, pinned, at, renamable)
	} else {
		state, names, err = f.stateWithCensus(ctx, pinned, at, at, renamable)
	}
	if err != nil {
		return nil, err
	}
	if err := state.need(iggy.Streams | iggy.Users); err != nil {
		return nil, err
	}
	f.noteMoment(state)
	target, err := state.findPath(q.stream, q.topic)
	if err != nil {
		return nil, f.explainMissing(ctx, pinned, state, names, err)
	}

	users := state.List(Server, iggy.Users)
	if q.user != "" {
		chosen, err := names.people(q.user, window{since: state.time(), until: state.time()})
		if err != nil {
			return nil, err
		}
		f.notePeople(names, chosen)
		users = slices.DeleteFunc(users, func(user Entity) bool { return !chosen.chosen[user.identity()] })
	}
	list, err := state.access(users, target)
	if err == nil && len(list) == 0 {
		q.noteNobody(f, state, users, names)
	}
	return list, err
}

func (q accessQuestion) noteNobody(f Feed, state *State, users []Entity, names *census) {
	isActive := func(user Entity) bool { return fieldWord(user, "status") == "active" }
	switch {
	case q.user == "":
		f.note("Nobody had access.")
	case len(users) == 0:
		f.note("That user did not exist then: %s.", cmp.Or(names.lastEnd(iggy.Users, q.user, identity{}, state.time()), "the name came later"))
	case !slices.ContainsFunc(users, isActive):
		f.note("That user was inactive.")
	default:
		f.note("That user had no access.")
	}
}

// Access returns, by username, the active users who could do something with a stream or a topic.
// For the [Server] it covers every stream too.
func (s *State) Access(to Entity) ([]Rights, error) {
	if err := s.need(iggy.Users); err != nil {
		return nil, err
	}
	return s.access(s.List(Server, iggy.Users), to)
}

func (s *State) access(users []Entity, to Entity) (list []Rights, err error) {
	streams := s.streamsOf(to)
	for _, user := range users {
		a, err := readAccount(user.Raw)
		if err != nil {
			return nil, err
		}
		switch to.Group {
		case iggy.Topics:
			list = append(list, a.onTopic(streams[0], readResource(to.Item))...)
			continue
		case Server.Group:
			list = append(list, a.onServer()...)
		}
		for _, stream := range streams {
			if a.hasFlagsOnTopicsOf(stream) && !s.Groups.Has(iggy.Topics) {
				return nil, s.need(iggy.Topics)
			}
			list = append(list, a.onStream(s.items, stream)...)
		}
	}
	return list, nil
}

// streamsOf returns the stream of a stream or a topic, or all those of the server.
func (s *State) streamsOf(e Entity) (streams []resource) {
	if !e.IsServer() {
		subject := mirror.Ancestor(e.Subject, 1)
		return []resource{readResource(iggy.Item{Group: iggy.Streams, Subject: subject, Raw: s.items.Get(iggy.Streams, subject)})}
	}
	for _, stream := range s.List(Server, iggy.Streams) {
		streams = append(streams, readResource(stream.Item))
	}
	return streams
}
