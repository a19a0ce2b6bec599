package history_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"iggybridge/connector/iggy"
	"iggybridge/internal/base/rawjson"
	"iggybridge/internal/history"
	"iggybridge/internal/test/memfeed"
)

func TestEveryAnswerIsRightOrRefusedAndNoProvableOneIsRefused(t *testing.T) {
	t.Parallel()
	for seed, skew := range []time.Duration{0, 10 * time.Minute, -3 * time.Second, 0} {
		t.Run(fmt.Sprintf("seed %d, skew %s", seed, skew), func(t *testing.T) {
			if testing.Short() && seed > 0 {
				t.Skip("one feed is enough for a short run")
			}
			t.Parallel()
			p := newPlay(t, uint64(seed), skew)
			p.eventful(uint64(seed))
			j := judge{t: t, feed: memfeed.Of(p.Events()...), facts: p.facts}
			period := lines[stretch](t, j.feed, history.Access, history.Words{Since: "1h"})

			random := rand.New(rand.NewPCG(uint64(seed), 1))
			refused := 0
			for i, f := range p.facts {
				if !j.checkShow(f) {
					refused++
				}
				j.checkPeriod(period, f)
				if i%2 == 0 {
					j.checkAccess(f)
				} else if i > 1 {
					j.checkDiff(1+random.IntN(i), i)
				}
			}
			if refused < 20 {
				t.Errorf("only %d moments were refused, which tests too little", refused)
			}
			j.checkState(fact{state: p.Iggy.State()}, lines[shown](t, j.feed, history.Show, history.Words{At: "now", Groups: "resource"}))
		})
	}
}

// A judge holds answers against the simulator's past.
type judge struct {
	t     *testing.T
	feed  *memfeed.Feed
	facts []fact
}

func (f fact) at() string { return history.FormatTime(f.time) }

func (f fact) resources() map[string]json.RawMessage {
	items := maps.Clone(f.state)
	maps.DeleteFunc(items, func(subject string, _ json.RawMessage) bool { return !iggy.Resource.Has(iggy.GroupOf(subject)) })
	return items
}

// ask reports whether the question was answered.
func (j judge) ask(q history.Question, w history.Words, provable bool) (string, bool) {
	j.t.Helper()
	out, err := ask(j.t, j.feed, q, w, true)
	_, refused := errors.AsType[*history.Refusal](err)
	if err != nil && (provable || !refused) {
		j.t.Fatalf("%+v: %v", w, err)
	}
	return out, err == nil
}

func (j judge) checkShow(f fact) bool {
	out, answered := j.ask(history.Show, history.Words{At: f.at()}, f.provable)
	if answered {
		j.checkState(f, decodeLines[shown](j.t, out))
	}
	return answered
}

// checkState lets activity be left out, but only as a whole.
func (j judge) checkState(f fact, items []shown) {
	got, want := map[string]json.RawMessage{}, f.resources()
	for _, line := range items {
		got[line.Subject] = line.Item
		if iggy.Activity.Has(iggy.GroupOf(line.Subject)) {
			want = f.state
		}
	}
	if !sameItems(got, want) {
		j.t.Fatalf("at %s, %d items differ from the server's %d", f.at(), len(got), len(want))
	}
}

func sameItems(a, b map[string]json.RawMessage) bool {
	return maps.EqualFunc(a, b, func(a, b json.RawMessage) bool { return rawjson.Equal(a, b) })
}

// checkDiff applies the difference to the state before one fact, which must give that of another.
func (j judge) checkDiff(first, last int) {
	before, since, until := j.facts[first-1], j.facts[first], j.facts[last]
	w := history.Words{Since: since.at(), Until: until.at()}
	provable := before.provable && since.provable && until.provable
	out, answered := j.ask(history.Diff, w, provable)
	if !answered {
		return
	}
	type difference struct {
		Subject, Action string
		Before, After   *json.RawMessage
	}
	state := before.resources()
	for _, d := range decodeLines[difference](j.t, out) {
		held, exists := state[d.Subject]
		fits := exists == (d.Before != nil) && (!exists || rawjson.Equal(held, *d.Before))
		if !fits || d.Action == "updated" && rawjson.Equal(*d.Before, *d.After) {
			j.t.Fatalf("%+v: %s %s does not follow from %s", w, d.Subject, d.Action, held)
		}
		delete(state, d.Subject)
		if d.After != nil {
			state[d.Subject] = *d.After
		}
	}
	if !sameItems(state, until.resources()) {
		j.t.Fatalf("%+v: the difference does not lead to the later state", w)
	}
}

// A stretch is a line of access, or a gap.
type stretch struct {
	UserID                  uint32 `json:"user_id"`
	Username, Stream, Topic string
	Can, Via                []string
	From, To                time.Time
	GrantedBy               string `json:"granted_by"`
	Type                    string
}

func (s stretch) isGap() bool { return s.Type != "" }

func (j judge) checkAccess(f fact) {
	out, answered := j.ask(history.Access, history.Words{At: f.at()}, f.provable)
	if !answered {
		return
	}
	var got []string
	for _, line := range decodeLines[stretch](j.t, out) {
		got = append(got, fmt.Sprint(line.UserID, line.Stream, "/", line.Topic, slices.Sorted(slices.Values(line.Can))))
	}
	slices.Sort(got)
	if want := f.access(true); !slices.Equal(got, want) {
		j.t.Fatalf("at %s access is\n%q, want\n%q", f.at(), got, want)
	}
}

// checkPeriod goes without names, since a stretch has only its last.
func (j judge) checkPeriod(period []stretch, f fact) {
	var got []string
	for _, line := range period {
		if line.isGap() && f.time.After(line.From) && f.time.Before(line.To) {
			if f.provable {
				j.t.Fatalf("%s is said to be in the gap from %s to %s", f.at(), line.From, line.To)
			}
			return
		}
		endsAtGap := slices.ContainsFunc(period, func(gap stretch) bool { return gap.isGap() && gap.From.Equal(line.To) })
		if endsAtGap && line.To.Equal(f.time) {
			return // a line that a gap cuts still holds then, and one that the op has ended does not
		}
		if !line.isGap() && !f.time.Before(line.From) && (line.To.IsZero() || f.time.Before(line.To)) {
			got = append(got, fmt.Sprint(line.UserID, slices.Sorted(slices.Values(line.Can))))
		}
	}
	beforeTheFeed := len(got) == 0 && !f.provable
	slices.Sort(got)
	if want := f.access(false); !beforeTheFeed && !slices.Equal(got, want) {
		j.t.Fatalf("at %s the period has\n%q, want\n%q", f.at(), got, want)
	}
}

// allowedBy is the manual's table, by a flag's name in the singular.
var allowedBy = map[string]string{
	"manage_stream": "read_stream manage_stream read_topic manage_topic poll_messages send_messages",
	"read_stream":   "read_stream read_topic poll_messages",
	"manage_topic":  "read_topic manage_topic poll_messages send_messages",
	"read_topic":    "read_topic poll_messages",
	"poll_message":  "poll_messages",
	"send_message":  "send_messages",
}

var allowedOnServerBy = map[string]string{
	"manage_server": "manage_servers read_servers", "read_server": "read_servers",
	"manage_user": "manage_users read_users", "read_user": "read_users",
}

func allowed(table map[string]string, places ...[]byte) (can []string) {
	for _, flags := range places {
		for flag, value := range rawjson.Members(flags) {
			if string(value) == "true" {
				can = append(can, strings.Fields(table[strings.TrimSuffix(string(flag), "s")])...)
			}
		}
	}
	slices.Sort(can)
	return slices.Compact(can)
}

// access works the lines out from the server's items.
func (f fact) access(withNames bool) (want []string) {
	for subject, user := range f.state {
		if iggy.GroupOf(subject) != iggy.Users || rawjson.Text(rawjson.Get(user, "status")) != "active" {
			continue
		}
		add := func(stream, topic []byte, can []string) {
			line := string(rawjson.Get(user, "user_id"))
			if withNames {
				line += rawjson.Text(rawjson.Get(stream, "name")) + "/" + rawjson.Text(rawjson.Get(topic, "name"))
			} else {
				line += " "
			}
			if len(can) > 0 {
				want = append(want, fmt.Sprint(line, can))
			}
		}
		permissions := rawjson.Get(user, "permissions")
		global := rawjson.Get(permissions, "global")
		add(nil, nil, allowed(allowedOnServerBy, global))
		for subject, stream := range f.state {
			if iggy.GroupOf(subject) != iggy.Streams {
				continue
			}
			onStream := rawjson.Get(rawjson.Get(permissions, "streams"), strings.TrimPrefix(subject, "streams/"))
			add(stream, nil, allowed(allowedBy, global, onStream))
			for id, onTopic := range rawjson.Members(rawjson.Get(onStream, "topics")) {
				if topic := f.state[subject+"/topics/"+string(id)]; topic != nil && len(allowed(allowedBy, onTopic)) > 0 {
					add(stream, topic, allowed(allowedBy, global, onStream, onTopic))
				}
			}
		}
	}
	slices.Sort(want)
	return want
}
