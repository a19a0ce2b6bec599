package entity_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
)

// started returns a feed that has a snapshot with the stream "a" and one topic.
func started(t *testing.T) *script {
	s := newScript(t)
	s.CreateTopic(s.CreateStream("a"), "t", 1)
	s.snapshot(event.Initial, 0)
	return s
}

func TestASnapshotThatConfirmsGivesNoEvent(t *testing.T) {
	s := started(t)
	s.Churn(200)
	s.publish()
	before := len(s.fold(entity.Scope{}))
	s.snapshot(event.Periodic, 0)
	expect(t, s.fold(entity.Scope{})[before:], outline)
}

func TestWhatAGapHidBecomesEvents(t *testing.T) {
	s := started(t)
	s.DeleteTopic(0, 0)
	s.CreateTopic(0, "t", 1)
	s.RenameStream(0, "b")
	s.snapshot(event.Expired, iggy.Known)
	expect(t, s.fold(entity.Scope{}), outline, "gap expired 8",
		"snapshot deleted streams/0/topics/0/partitions", "snapshot deleted streams/0/topics/0",
		"snapshot updated streams/0", "snapshot created streams/0/topics/0", "snapshot created streams/0/topics/0/partitions", "synced")
}

func TestAGapIsOnlyForGroupsThatAreCarried(t *testing.T) {
	s := started(t)
	s.OpenSession()
	s.snapshot(event.Expired, iggy.Activity)
	expect(t, s.fold(entity.Scope{Groups: iggy.Resource}), outline)
	expect(t, s.fold(entity.Scope{Streams: []string{"*"}}), outline, "gap expired 1", "synced")
}

func TestARecordThatTheFeedHoldsTwiceGivesOneEvent(t *testing.T) {
	s := started(t)
	from := s.read
	s.CreateStream("b")
	s.publish()
	s.events = append(s.events, s.events[len(s.events)-1]) // as after a crash with a checkpoint file
	s.rescue(event.DestinationLost, iggy.Known)
	s.read = from - 1 // as in a rescue, which also repeats what the snapshot holds
	s.CreateStream("c")
	s.publish()
	s.snapshot(event.DestinationLost, iggy.Known)
	expect(t, s.fold(entity.Scope{}), outline, "record created streams/1", "gap destination_lost 8", "record created streams/2 inexact", "synced")
}

func TestASeqThatComesAgainWithAnotherRecordIsAReset(t *testing.T) {
	s := started(t)
	backup := s.HeadOp()
	s.CreateStream("b")
	s.publish()
	s.Restore(backup)
	s.lose()
	s.feed.Seq--
	s.CreateStream("c")
	s.publish()
	expect(t, s.fold(entity.Scope{}), outline, "record created streams/1", "gap reset 8", "cascade deleted streams/1 inexact", "record created streams/1 inexact")
}

func TestAnInterruptedSnapshotLosesNothingByItself(t *testing.T) {
	s := started(t)
	s.snapshot(event.Periodic, 0)
	s.interrupt()
	s.CreateStream("b")
	s.publish()
	s.snapshot(event.Expired, iggy.Activity)
	s.interrupt()
	s.CreateStream("c")
	s.publish()
	s.snapshot(event.Expired, iggy.Activity)
	expect(t, s.fold(entity.Scope{}), outline, "record created streams/1", "gap expired 2", "record created streams/2", "synced")
}

func TestAnEpochThatDoesNotSayWhatWasLostHasLostEverything(t *testing.T) {
	s := started(t)
	s.newEpoch()
	s.CreateStream("b")
	s.publish()
	s.snapshot(event.Expired, iggy.Activity)
	expect(t, s.fold(entity.Scope{}), outline, "gap feed_gap 8", "record created streams/1 inexact", "gap expired 2", "synced")
}

func TestAHoleInTheFeedIsAGap(t *testing.T) {
	for name, reveal := range map[string]func(*script){
		"a change": func(s *script) { s.ChangePassword(0, "another"); s.publish() },
		"a heartbeat": func(s *script) {
			s.add(event.Heartbeat{LogID: s.LogID(), Op: s.HeadOp(), LastSeq: s.feed.Seq}.Event())
		},
		"the next marker": func(*script) {},
	} {
		t.Run(name, func(t *testing.T) {
			s := started(t)
			s.CreateStream("b")
			s.publish()
			s.events = s.events[:len(s.events)-1]
			reveal(s)
			s.snapshot(event.Periodic, 0)
			expect(t, s.fold(entity.Scope{Groups: iggy.Streams}), outline, "gap feed_gap 1", "snapshot created streams/1", "synced")
		})
	}
}

func TestASnapshotThatLacksAnItemDeletesNothing(t *testing.T) {
	s := started(t)
	s.snapshot(event.Periodic, 0)
	s.events = slices.Delete(s.events, len(s.events)-2, len(s.events)-1)
	expect(t, s.fold(entity.Scope{}), outline, "gap feed_gap 8")
}

func TestAnItemThatIsNoObjectSpoilsItsSnapshot(t *testing.T) {
	s := started(t)
	s.snapshot(event.Periodic, 0)
	s.events[len(s.events)-2].Data = []byte("null")
	expect(t, s.fold(entity.Scope{}), outline, "gap feed_gap 8")
}

func TestAnUnknownRecordIsAGapUntilTheNextSnapshot(t *testing.T) {
	s := started(t)
	s.Append("streams", "stream_archived", `"stream_id":0`)
	s.Append("200", "1", `"body":""`)
	s.CreateStream("b")
	s.publish()
	s.snapshot(event.Requested, 0)
	s.CreateStream("c")
	s.publish()
	expect(t, s.fold(entity.Scope{}), outline, "gap unknown_record 8", "record created streams/1 inexact", "synced", "record created streams/2")
}

func TestAGroupThatTheFeedDropsIsNotDeleted(t *testing.T) {
	s := started(t)
	s.snapshotOf(iggy.Streams, event.GroupsChanged, 0)
	expect(t, s.fold(entity.Scope{}), outline, "resync groups_changed", "initial created streams/0", "synced")
	expect(t, s.fold(entity.Scope{Groups: iggy.Streams}), outline)
	expect(t, s.fold(entity.Scope{Groups: iggy.Streams | iggy.Users})[:1], (*entity.Event).Summary,
		"changes of users may be missing, because the feed now carries other groups")
}

// Turning signing on gives this reason too, when the broker has lost nothing.
func TestALostDestinationIsNotBlamedOnTheBrokerAlone(t *testing.T) {
	s := started(t)
	s.snapshot(event.DestinationLost, iggy.Known)
	expect(t, s.fold(entity.Scope{})[:1], (*entity.Event).Summary,
		"changes may be missing, because a topic or stream was deleted or rolled back in the broker, or its checkpoint was lost or not trusted")
}

func TestRecordsBeforeAnySnapshotAreNotExact(t *testing.T) {
	s := newScript(t)
	s.publish()
	s.snapshot(event.Periodic, 0)
	expect(t, fold(entity.NewFold(entity.Scope{}), s.events), outline, "gap initial 8", "record created users/0 inexact", "resync periodic", "initial created users/0", "synced")
}

func TestARecordIsNotBlamedOnAUserThatItShowsToBeGone(t *testing.T) {
	s := newScript(t)
	bob := s.CreateUser("bob")
	s.snapshot(event.Initial, 0)
	s.DeleteUser(bob)
	carol := s.CreateUser("carol") // with the same id
	s.lose()
	s.rescue(event.Expired, iggy.Known)
	s.As(carol).CreateToken("k", time.Time{})
	s.publish()
	expect(t, s.fold(entity.Scope{}), (*entity.Event).Summary, expiredEverything,
		`while history was lost, somebody deleted user "bob"`, `user 1 created token "k" of user 1, which never expires`)
}

func TestAnUpdateOfWhatWasNotKnownIsNotToldAsACreation(t *testing.T) {
	s := started(t)
	stream, user := s.CreateStream("b"), s.CreateUser("bob")
	topic, other := s.CreateTopic(stream, "t", 1), s.CreateTopic(stream, "v", 1)
	s.lose()
	s.rescue(event.Expired, iggy.Known)
	s.RenameStream(stream, "c")
	s.RenameTopic(stream, topic, "u")
	s.SetPartitions(stream, other, 2)
	s.RenameUser(user, "robert")
	s.publish()
	expect(t, s.fold(entity.Scope{}), (*entity.Event).Summary, expiredEverything,
		`user 0 updated stream "c"`+unknownChange,
		`user 0 updated topic "u" of stream "c"`+unknownChange,
		`found the 1 partition of topic "u" of stream "c"`,
		`user 0 resized topic 1 of stream "c" to 2 partitions`+unknownChange,
		`user 0 updated user "robert", who is now active and has no permissions`+unknownChange)
}

const (
	expiredEverything = "changes may be missing, because Iggy no longer held them"
	unknownChange     = "; history was lost, so its effect is not known"
)

func TestARenameShowsNothingFromItsOtherSide(t *testing.T) {
	s := started(t)
	s.RenameStream(0, "secret")
	s.CreateTopic(0, "secret", 1)
	s.DeleteTopic(0, 1)
	s.RenameStream(0, "a2")
	s.RenameStream(0, "a3")
	s.publish()
	events := s.fold(entity.Scope{Streams: []string{"a*"}})
	expect(t, events, outline,
		"scope deleted streams/0/topics/0/partitions", "scope deleted streams/0/topics/0", "scope deleted streams/0",
		"scope created streams/0", "scope created streams/0/topics/0", "scope created streams/0/topics/0/partitions", "record updated streams/0")
	showsNoSecret(t, events)
}

func TestATeamLearnsNothingOfTheStreamThatTookItsID(t *testing.T) {
	for name, replace := range map[string]func(*script){
		"in a rescue": func(s *script) {
			s.DeleteStream(0)
			s.CreateStream("secret")
			s.lose()
			s.rescue(event.Expired, iggy.Known)
		},
		"after a wipe": func(s *script) {
			s.Wipe()
			s.CreateStream("secret") // with the same id and op
			s.snapshot(event.Reset, iggy.Known)
			s.interrupt()
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := started(t)
			replace(s)
			s.CreateTopic(0, "secret", 1)
			s.publish()
			s.snapshot(event.Expired, iggy.Known)
			events := s.fold(entity.Scope{Streams: []string{"a"}})
			if !slices.ContainsFunc(events, func(e *entity.Event) bool { return e.Subject == "streams/0" && e.Change.Action == entity.Deleted }) {
				t.Error("the team's stream was not deleted")
			}
			showsNoSecret(t, events)
		})
	}
}

func showsNoSecret(t *testing.T, events []*entity.Event) {
	t.Helper()
	for _, e := range events {
		if data := string(e.Envelope(nil).Data); strings.Contains(data, "secret") {
			t.Errorf("another team's name is in %s", data)
		}
	}
}

func TestAStarStandsForAnyText(t *testing.T) {
	for pattern, want := range map[string]string{
		"a": "a", "*": "a ab aba b/\na", "a*": "a ab aba", "*a": "a aba b/\na", "a*a": "aba", "*b*": "ab aba b/\na", "ab , a,": "a ab", "a?": "",
	} {
		scope := entity.Scope{Streams: entity.ParseStreams(pattern)}
		got := slices.DeleteFunc([]string{"a", "ab", "aba", "b/\na"}, func(name string) bool { return !scope.HasStream(name) })
		if strings.Join(got, " ") != want {
			t.Errorf("%q selects %q, want %q", pattern, got, want)
		}
	}
}

func TestAnErrorOfEmitEndsTheEventsButNotTheFolding(t *testing.T) {
	s := started(t)
	f := entity.NewFold(entity.Scope{})
	fold(f, s.events)
	s.DeleteStream(0)
	s.publish()
	calls, full := 0, errors.New("full")
	err := f.Apply(s.events[len(s.events)-1], func(*entity.Event) error { calls++; return full })
	if !errors.Is(err, full) || calls != 1 || f.State().Len() != 1 {
		t.Errorf("got %v after %d calls, and %d entities are left", err, calls, f.State().Len())
	}
}
