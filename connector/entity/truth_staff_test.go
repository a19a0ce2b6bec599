package entity_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"iggybridge/connector/iggy/iggytest"
)

// The staff make random changes. They crowd on a few streams and users, so that
// what a rescued record is about has often changed in the loss before it.
type staff struct {
	sim   *iggytest.Server
	rng   *rand.Rand
	names int
}

// work does so many chores. Each commits at least one op.
func (s *staff) work(chores int) {
	all := []func(){
		s.renameStream, s.replaceStream, s.createTopic, s.createTopic,
		s.renameUser, s.replaceUser, s.grant, s.grant, s.revoke, s.makeToken, s.makeToken,
		s.churn, s.churn, s.churn, s.churn,
	}
	for range chores {
		all[s.rng.IntN(len(all))]()
	}
}

// churn adds every other kind of record, and odd names.
func (s *staff) churn() { s.sim.Churn(3) }

// newName is never given twice, so that a stale name cannot be right by chance.
func (s *staff) newName(prefix string) string {
	s.names++
	return fmt.Sprint(prefix, "-", s.names)
}

func (s *staff) newStreamName() string {
	teams := []string{"sales", "hr"}
	return s.newName(teams[s.rng.IntN(len(teams))])
}

// ids lists the entities of a collection, such as "streams/3/topics/".
func (s *staff) ids(collection string) (ids []uint32) {
	for subject := range s.sim.State() {
		rest, within := strings.CutPrefix(subject, collection)
		if id, err := strconv.ParseUint(rest, 10, 32); within && err == nil {
			ids = append(ids, uint32(id))
		}
	}
	slices.Sort(ids)
	return ids
}

// crowded is how many of the first streams and users the staff care about.
const crowded = 3

func (s *staff) someStream() uint32 {
	ids := s.ids("streams/")
	if len(ids) < crowded {
		return s.somebody().CreateStream(s.newStreamName())
	}
	return ids[s.rng.IntN(crowded)]
}

// someUser is never root.
func (s *staff) someUser() uint32 {
	ids := s.ids("users/")[1:]
	if len(ids) < crowded {
		return s.sim.CreateUser(s.newName("user"))
	}
	return ids[s.rng.IntN(crowded)]
}

func (s *staff) somebody() iggytest.Actor { return s.sim.As(s.someUser()) }

func (s *staff) renameStream() { s.somebody().RenameStream(s.someStream(), s.newStreamName()) }

func (s *staff) replaceStream() {
	s.somebody().DeleteStream(s.someStream())
	s.somebody().CreateStream(s.newStreamName())
}

func (s *staff) createTopic() { s.somebody().CreateTopic(s.someStream(), s.newName("topic"), 2) }

func (s *staff) renameUser() { s.somebody().RenameUser(s.someUser(), s.newName("user")) }

func (s *staff) replaceUser() {
	s.somebody().DeleteUser(s.someUser())
	s.sim.CreateUser(s.newName("user"))
}

func (s *staff) grant()  { s.somebody().Grant(s.someUser(), s.somePermission()) }
func (s *staff) revoke() { s.somebody().Revoke(s.someUser(), s.somePermission()) }

func (s *staff) somePermission() iggytest.Permission {
	stream := s.someStream()
	choices := []iggytest.Permission{
		iggytest.Global("manage_users"), iggytest.Global("read_servers"),
		iggytest.OnStream(stream, "read_stream"), iggytest.OnStream(stream, "manage_topics"),
	}
	for _, topic := range s.ids(fmt.Sprintf("streams/%d/topics/", stream)) {
		choices = append(choices, iggytest.OnTopic(stream, topic, "poll_messages"))
	}
	return choices[s.rng.IntN(len(choices))]
}

// makeToken deletes a user's token "ci", or makes it: with an expiry of its own, or with none.
func (s *staff) makeToken() {
	user := s.someUser()
	owner := s.sim.As(user)
	if _, exists := s.sim.State()[fmt.Sprintf("users/%d/tokens/Y2k", user)]; exists {
		owner.DeleteToken("ci")
		return
	}
	var expiry time.Time
	if s.rng.IntN(3) > 0 {
		expiry = time.Date(2100, time.January, 1+s.rng.IntN(1000), 0, 0, 0, 0, time.UTC)
	}
	owner.CreateToken("ci", expiry)
}
