package history_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/history"
	"iggybridge/internal/test/vectors"
)

type rights struct {
	Username, Topic string
	Can, Via        []string
}

func TestAccessAgreesWithARealServer(t *testing.T) {
	t.Parallel()
	verdicts := vectors.Access(t)
	for i, a := range slices.Clone(verdicts) { // several flags allow the union
		b := verdicts[(7*i+3)%len(verdicts)]
		verdicts = append(verdicts, vectors.Verdict{Flags: slices.Concat(a.Flags, b.Flags), Allowed: slices.Concat(a.Allowed, b.Allowed)})
	}
	b := running(t, iggytest.Options{})
	for _, name := range []string{"asked", "other"} {
		stream := b.Iggy.CreateStream(name)
		b.Iggy.CreateTopic(stream, "asked", 1)
		b.Iggy.CreateTopic(stream, "other", 1)
	}
	for i, verdict := range verdicts {
		var flags []iggytest.Permission
		for _, flag := range verdict.Flags {
			flags = append(flags, iggytest.Permission(flag))
		}
		b.Iggy.As(iggytest.Root).CreateUser(fmt.Sprint(i), flags...)
	}
	got := map[string]rights{}
	for _, line := range lines[rights](t, feedOf(b), history.Access, history.Words{Stream: "asked", Topic: "asked"}) {
		got[line.Username] = line
	}
	for i, verdict := range verdicts {
		line, listed := got[fmt.Sprint(i)]
		want := slices.Compact(slices.Sorted(slices.Values(verdict.Allowed)))
		if !slices.Equal(slices.Sorted(slices.Values(line.Can)), want) || listed != (len(want) > 0) {
			t.Errorf("%v allows %v, want %v", verdict.Flags, line.Can, want)
		}
		if listed && len(verdict.Flags) == 1 && !slices.Equal(line.Via, verdict.Flags) {
			t.Errorf("%v is said to be via %v", verdict.Flags, line.Via)
		}
	}
}

func TestAccessToAStreamListsGrantsOnTopicsApart(t *testing.T) {
	t.Parallel()
	b := running(t, iggytest.Options{})
	shop := b.Iggy.CreateStream("shop")
	orders := b.Iggy.CreateTopic(shop, "orders", 1)
	b.Iggy.As(iggytest.Root).CreateUser("k-both", iggytest.OnStream(shop, "poll_messages"), iggytest.OnTopic(shop, orders, "send_messages"))
	b.Iggy.As(iggytest.Root).CreateUser("l-topic", iggytest.OnTopic(shop, orders, "read_topic"), iggytest.OnTopic(shop, 9, "read_topic"))
	b.Iggy.As(iggytest.Root).CreateUser("m-nothing", iggytest.Global("manage_users"))
	leaver := b.Iggy.As(iggytest.Root).CreateUser("n-leaver", iggytest.Global("read_streams"))
	whileActive := fmt.Sprint(b.Iggy.HeadOp())
	b.Iggy.SetActive(leaver, false)
	feed := feedOf(b)

	want := []rights{
		{"k-both", "", []string{"poll_messages"}, []string{"streams.0.poll_messages"}},
		{"k-both", "orders", []string{"poll_messages", "send_messages"}, []string{"streams.0.poll_messages", "streams.0.topics.0.send_messages"}},
		{"l-topic", "orders", []string{"read_topic", "poll_messages"}, []string{"streams.0.topics.0.read_topic"}},
	}
	got := lines[rights](t, feed, history.Access, history.Words{Stream: "shop"})
	if root := got[0]; root.Username != iggytest.Username || len(root.Can) != 6 || !reflect.DeepEqual(got[1:], want) {
		t.Errorf("got %v, want root and %v", got, want)
	}
	want = append(want, rights{"n-leaver", "", []string{"read_stream", "read_topic", "poll_messages"}, []string{"global.read_streams"}})
	if got := lines[rights](t, feed, history.Access, history.Words{Stream: "shop", Op: whileActive}); !reflect.DeepEqual(got[1:], want) {
		t.Errorf("earlier, got %v, want root and %v", got, want)
	}
}
