package nats_test

import (
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"iggybridge/internal/test/testbed"
	"iggybridge/sinks/nats"
)

// documented returns the subjects of one of the manual's lists.
func documented(list string) (subjects []string) {
	_, block, _ := strings.Cut(string(must(os.ReadFile("../../docs/nats.md"))), "# "+list+"\npublish: [\n")
	block, _, _ = strings.Cut(block, "]")
	for line := range strings.Lines(block) {
		subjects = append(subjects, strings.Split(line, `"`)[1])
	}
	return subjects
}

// restricted starts a server, and returns cfg for a user with those rights less one, and for one with all.
func restricted(t *testing.T, cfg nats.Config, rights []string, without string) (user, admin nats.Config) {
	allow := func(subjects ...string) *server.SubjectPermission {
		return &server.SubjectPermission{Allow: append(slices.DeleteFunc(slices.Clone(subjects), func(s string) bool { return s == without }), "unused")}
	}
	cfg.URL = testbed.NATS(t, func(o *server.Options) {
		o.Users = []*server.User{
			{Username: "u", Password: "p", Permissions: &server.Permissions{Publish: allow(rights...), Subscribe: allow("_INBOX.>")}},
			{Username: "admin", Password: "p"},
		}
	}).URL()
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	return with(cfg, nats.Credentials{Username: "u", Password: "p"}), with(cfg, nats.Credentials{Username: "admin", Password: "p"})
}

func TestTheDocumentedPermissionsToWriteAreTheLeast(t *testing.T) {
	t.Parallel()
	for list, test := range map[string]struct {
		kind kind
		cfg  nats.Config
	}{
		"nats":            {events, nats.Config{}},
		"nats-kv":         {state, nats.Config{}},
		"a route to NATS": {events, nats.Config{Stream: "IGGY_ROUTE_TEAM_A", SubjectPrefix: "iggy.route.team_a"}},
	} {
		rights := documented(list)
		for _, without := range append(rights, "_INBOX.>") {
			user, _ := restricted(t, test.cfg, rights, without)
			newWriter(t, test.kind, broker, user).refuses(broker, "Permissions Violation")
		}
		user, _ := restricted(t, test.cfg, rights, "")
		w := newWriter(t, test.kind, broker, user)
		ok(t, check(t, w.sink, broker))
		w.begin()
		ok(t, w.commit(make([]int, 30)...))
		w.continues()
		if feed := w.begin().Feed; feed == nil {
			w.holds(30)
		} else if _, seqs := readFeed(t, feed, 0, 100); len(seqs) != 30 {
			t.Errorf("%s: read back %d events of 30, as a writer does after a loss", list, len(seqs))
		}
		ok(t, w.sink.(keeper).RemoveCheckpoint(t.Context()))
	}
}

func TestTheDocumentedPermissionsOfAWebhookAreTheLeast(t *testing.T) {
	t.Parallel()
	rights := documented("a route to a webhook")
	for _, without := range append(rights, "") {
		user, _ := restricted(t, nats.Config{Stream: "IGGY_ROUTE_ALERTS"}, rights, without)
		checkpoints := must(nats.NewCheckpoints(user))
		_, err := (&writer{t: t, dest: checkpoints}).tryBegin()
		if checkpoints.Close(); without == "" {
			ok(t, err)
		} else {
			refused(t, err, "Permissions Violation")
		}
	}
}

func TestTheDocumentedPermissionsToReadAreTheLeast(t *testing.T) {
	t.Parallel()
	rights := documented("reading the feed")
	for _, without := range append(rights, "") {
		user, admin := restricted(t, nats.Config{}, rights, without)
		w := newWriter(t, events, broker, admin)
		w.begin()
		ok(t, w.commit(make([]int, 100)...)) // enough for a consumer

		reader := events.open(t, user).(*nats.Events)
		checked := reader.CheckRead(t.Context())
		_, _, err := reader.Offsets(t.Context())
		if err == nil {
			err = reader.ReadFeed(t.Context(), 0, 1<<20, func(int64, []byte) error { return nil })
		}
		for _, err := range []error{checked, err} {
			if without == "" {
				ok(t, err)
			} else {
				refused(t, err, "Permissions Violation")
			}
		}
	}
}

func TestCheckSaysWhatItLacksThePermissionToForesee(t *testing.T) {
	t.Parallel()
	extra := documented("check, while a stream or bucket is missing")
	for _, without := range append(extra, "") {
		var log strings.Builder
		user, _ := restricted(t, nats.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}, append(documented("nats"), extra...), without)
		ok(t, check(t, events.open(t, user), broker))
		if warned := log.Len() > 0; warned != (without != "") || !strings.Contains(log.String(), without) {
			t.Errorf("without %q it logged: %s", without, &log)
		}
	}
}
