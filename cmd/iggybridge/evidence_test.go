//go:build unix

package main

import (
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
	"iggybridge/internal/test/testkey"
)

// evidenceSteps returns what runs the commands of docs/evidence.md in a folder: one block at each call, in their order.
func evidenceSteps(t *testing.T, folder string) func(settings env, wantCode int) string {
	if _, err := exec.LookPath("openssl"); err != nil {
		t.Skip("these steps need openssl")
	}
	page, err := os.ReadFile("../../docs/evidence.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	t.Cleanup(func() {
		if len(blocks) > 0 && !t.Failed() {
			t.Errorf("these steps were not tested: %q", blocks)
		}
	})
	bin := t.TempDir()
	if err := os.Symlink(testbed.Binary(t), filepath.Join(bin, "iggybridge")); err != nil {
		t.Fatal(err)
	}
	return func(settings env, wantCode int) string {
		t.Helper()
		cmd := exec.Command("sh", "-ec", `cd "$FOLDER"; `+blocks[0][1])
		blocks = blocks[1:]
		return testbed.Start(t, cmd, settings.With(env{"PATH": bin + ":" + os.Getenv("PATH"), "FOLDER": folder}), "").Finish(wantCode)
	}
}

func awaitInLog(t *testing.T, feed env, phrase string) {
	t.Helper()
	testbed.Eventually(t, "log to show "+phrase, func() bool {
		log := testbed.StartBridge(t, feed, "log")
		return log.Wait() == 0 && strings.Contains(log.Stdout(), phrase)
	})
}

func TestTheManualsEvidenceOutlastsANewKeyAndAFailover(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	step := evidenceSteps(t, folder)
	sim, settings := startIggy(t, iggytest.Options{})
	feed := env{"BRIDGE_NATS_URL": testbed.NATS(t).URL(), "BRIDGE_CLUSTER": "staging"}
	trust := env{"BRIDGE_TRUSTED_KEYS_FILE": filepath.Join(folder, "trusted.pem")}
	settings = settings.With(feed).With(trust).With(env{"BRIDGE_SINKS": "nats", "BRIDGE_SIGNING_KEY_FILE": filepath.Join(folder, "signing.pem")})

	step(nil, 0) // the key
	holder := startReady(t, settings.With(env{"BRIDGE_INSTANCE": "one"}))
	startReady(t, settings.With(env{"BRIDGE_INSTANCE": "two"}))
	testbed.Eventually(t, "a snapshot", func() bool { return testbed.StartBridge(t, feed, "show").Wait() == 0 })
	sim.CreateStream("before")
	awaitInLog(t, feed, `"before"`)
	firstNight := testbed.StartBridge(t, feed, "export")
	firstNight.Finish(0)

	step(nil, 0) // the next key is trusted
	step(nil, 0) // and used
	stop(holder)
	sim.CreateStream("after")
	awaitInLog(t, feed, `"after"`)
	mustHold(t, finish(t, 0, settings, "verify"), "each the same byte for byte", "signatures: all are by a trusted key")

	mustHold(t, step(feed, 0), "The export covers ")
	writeFile(t, filepath.Join(folder, "archive"), "2000-01-01.jsonl", firstNight.Stdout())
	step(nil, 0) // the exports are joined
	mustHold(t, step(nil, 0), "repeats: ", "gaps: none announced", "signatures: all are by a trusted key", "The file covers ")
	mustHold(t, step(nil, 0), "Signature Verified Successfully")

	history := filepath.Join(folder, "history.jsonl")
	for _, question := range []string{"log", "show", "access"} {
		fromBroker := testbed.StartBridge(t, feed.With(trust), question, "--json")
		fromFile := testbed.StartBridge(t, trust.With(env{"BRIDGE_LEASE": "is not read"}), question, "--json", "--file", history)
		fromBroker.Finish(0)
		fromFile.Finish(0)
		if fromFile.Stdout() != fromBroker.Stdout() {
			t.Errorf("%s from the file:\n%s\nand from the broker:\n%s", question, fromFile.Stdout(), fromBroker.Stdout())
		}
	}
	text, _ := os.ReadFile(history)
	edited := writeFile(t, folder, "edited.jsonl", strings.ReplaceAll(string(text), `"after"`, `"other"`))
	mustHold(t, finish(t, 1, trust, "verify", "--file", edited), "line ", "cannot be trusted")
	mustHold(t, finish(t, 1, trust, "show", "--file", edited), "line ", "cannot be trusted")
}

func TestAForgeryInTheBrokerStopsVerifyTheQuestionsAndTheConsoleButNoExport(t *testing.T) {
	t.Parallel()
	sim, settings := startIggy(t, iggytest.Options{})
	nats, key := testbed.NATS(t), testkey.Named("bridge")
	settings = settings.With(env{
		"BRIDGE_SINKS": "nats", "BRIDGE_NATS_URL": nats.URL(), "BRIDGE_VIEW_TOKEN": "let-me-look-at-it-all",
		"BRIDGE_SIGNING_KEY_FILE": testkey.File(t, key.Private), "BRIDGE_TRUSTED_KEYS_FILE": testkey.File(t, key.Public),
	})
	bridge := startReady(t, settings)
	stored := nats.Read("IGGY_METADATA", "iggy.metadata.>").Values
	awaitFeed(t, sim, stored)
	if code, body := bridge.GetAs("/api/show", "let-me-look-at-it-all"); code != http.StatusOK {
		t.Fatalf("before the forgery, the API answers %d: %s", code, body)
	}

	forged := bytes.Replace(stored()[1], []byte(`"id":"`), []byte(`"id":"forged-`), 1)
	if _, err := nats.JetStream().Publish(t.Context(), "iggy.metadata.item.users", forged); err != nil {
		t.Fatal(err)
	}
	for _, command := range []string{"verify", "log", "show", "access"} {
		mustHold(t, finish(t, 1, settings, command), `event "forged-`, "cannot be trusted")
	}
	for _, path := range []string{"/api/show", "/ui/browse"} {
		if code, body := bridge.GetAs(path, "let-me-look-at-it-all"); code == http.StatusOK || !strings.Contains(body, "cannot be trusted") {
			t.Errorf("%s answers %d: %s", path, code, body)
		}
	}
	mustHold(t, finish(t, 0, settings, "export"), string(forged))
}

func TestAFeedThatBeganUnsignedProvesWhatFollowsItsGap(t *testing.T) {
	t.Parallel()
	sim, settings := startIggy(t, iggytest.Options{})
	feed, key := env{"BRIDGE_KAFKA_BROKERS": testbed.Kafka(t).Brokers()[0], "BRIDGE_KAFKA_TOPIC": testbed.Name(t)}, testkey.Named("bridge")
	trust := env{"BRIDGE_TRUSTED_KEYS_FILE": testkey.File(t, key.Public)}
	settings = settings.With(feed).With(env{"BRIDGE_SINKS": "kafka"})
	unsigned := startReady(t, settings)
	testbed.Eventually(t, "a snapshot", func() bool { return testbed.StartBridge(t, feed, "show").Wait() == 0 })
	sim.CreateStream("unsigned")
	awaitInLog(t, feed, `"unsigned"`)
	stop(unsigned)

	startReady(t, settings.With(env{"BRIDGE_SIGNING_KEY_FILE": testkey.File(t, key.Private)}))
	testbed.Eventually(t, "a signed snapshot", func() bool { return testbed.StartBridge(t, feed.With(trust), "show").Wait() == 0 })
	since := time.Now().Format("2006-01-02T15:04:05.000000Z07:00")
	sim.CreateStream("signed")
	awaitInLog(t, feed, `"signed"`)
	mustHold(t, finish(t, 0, feed.With(trust), "log", "--since", since), `created stream "signed"`)
	mustHold(t, finish(t, 1, feed.With(trust), "log"), "it is not signed")

	export := func(args ...string) string {
		p := testbed.StartBridge(t, feed, append([]string{"export"}, args...)...)
		p.Finish(0)
		return writeFile(t, t.TempDir(), "export.jsonl", p.Stdout())
	}
	whole := export()
	mustHold(t, finish(t, 0, nil, "verify", "--file", whole), "gap: ")
	mustHold(t, finish(t, 1, trust, "verify", "--file", whole), "line 1: ", "it is not signed")
	finish(t, 0, trust, "verify", "--file", export("--since", since))
	if said := finish(t, 0, trust, "show", "--file", whole); strings.Contains(said, "passed over") {
		t.Errorf("the changes that were published again were taken for strays:\n%s", said)
	}
}

func TestTheOutputOfTheStdoutSinkIsAFileThatCanBeAsked(t *testing.T) {
	t.Parallel()
	sim, settings := startIggy(t, iggytest.Options{})
	bridge := startReady(t, settings)
	awaitFeed(t, sim, printed(bridge))
	sim.CreateStream("the shop")
	awaitFeed(t, sim, printed(bridge))
	file := writeFile(t, t.TempDir(), "feed.jsonl", bridge.Stdout())

	mustHold(t, finish(t, 0, nil, "log", "--file", file), `created stream "the shop"`)
	mustHold(t, finish(t, 0, nil, "verify", "--file", file), "signatures: NOT checked")
	mustHold(t, finish(t, 2, nil, "log", "--file", file, "--follow"), "cannot be combined")
	mustHold(t, finish(t, 2, nil, "show", "--file", file, "--file", file), "concatenate them")
	mustHold(t, finish(t, 2, nil, "verify", "--file", ""), "--file is empty")
	mustHold(t, finish(t, 2, nil, "verify", "--file", filepath.Dir(file)), "it is a folder")
	mustHold(t, finish(t, 2, env{"BRIDGE_TRUSTED_KEYS_FILE": file}, "verify", "--file", file), "BRIDGE_TRUSTED_KEYS_FILE")
}
