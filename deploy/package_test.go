package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/iggy/iggytest/judge"
	"iggybridge/internal/test/testbed"
)

// packaged returns where an installed path is in the unpacked package. It skips the test without PACKAGE_ROOT.
func packaged(t *testing.T, path string) string {
	t.Helper()
	root := os.Getenv("PACKAGE_ROOT")
	if root == "" {
		t.Skip("set PACKAGE_ROOT to a folder into which the Debian package was unpacked")
	}
	return filepath.Join(root, path)
}

var assignment = regexp.MustCompile(`(?m)^(\w+)=(.*)$`)

// assignments reads a unit or an environment file.
func assignments(text string) env {
	values := env{}
	for _, match := range assignment.FindAllStringSubmatch(text, -1) {
		values[match[1]] = strings.Trim(match[2], "'")
	}
	return values
}

// packagedService returns the unit's binary, and the path of its environment file.
func packagedService(t *testing.T) (binary, settingsFile string) {
	t.Helper()
	unit := assignments(read(t, packaged(t, "/usr/lib/systemd/system/iggybridge.service")))
	return packaged(t, unit["ExecStart"]), packaged(t, unit["EnvironmentFile"])
}

func TestThePackageBridgesIggyToNATSWithItsEnvironmentFile(t *testing.T) {
	t.Parallel()
	binary, settingsFile := packagedService(t)
	sim, login := testbed.Iggy(t, iggytest.Options{})
	nats := testbed.NATSProcess(t)
	settings := assignments(read(t, settingsFile))
	for name, value := range login.With(env{"BRIDGE_NATS_URL": nats.URL(), "BRIDGE_HTTP_ADDR": testbed.FreeAddr(t)}) {
		if _, offered := settings[name]; !offered {
			t.Errorf("the environment file has no line for %s", name)
		}
		settings[name] = value
	}
	run := func(args ...string) string { return testbed.StartBinary(t, binary, settings, args...).Finish(0) }

	if output := run("check"); strings.Contains(output, "warn") {
		t.Errorf("check warns:\n%s", output)
	}
	sim.Churn(50)
	bridge := testbed.StartBinary(t, binary, settings).AwaitReady()
	sim.Churn(100)
	sim.CreateStream("packaged")
	feed := nats.Read("IGGY_METADATA", "iggy.metadata.>")
	testbed.Eventually(t, "the feed to catch up", func() bool { return judge.CaughtUp(feed.Values(), sim, nil) })
	_, err := judge.Feed(feed.Values(), sim, judge.Options{})
	must(t, err)
	testbed.MustHold(t, run("show"), "packaged")

	version := sourceVersion(t)
	testbed.MustHold(t, run("version"), "iggybridge "+version+" ")
	requireVersionInMetric(t, bridge, version)
	bridge.Terminate()
	bridge.Finish(0)
}

func TestThePackageKeepsItsSettingsPrivate(t *testing.T) {
	t.Parallel()
	_, settingsFile := packagedService(t)
	info, err := os.Stat(settingsFile)
	must(t, err)
	if info.Mode() != 0o600 {
		t.Errorf("the environment file has the mode %s", info.Mode())
	}
}

func TestThePackageSuggestsOnlyRealSettings(t *testing.T) {
	t.Parallel()
	binary, settingsFile := packagedService(t)
	settings := assignments(strings.ReplaceAll(read(t, settingsFile), "\n#BRIDGE_", "\nBRIDGE_"))
	help := testbed.StartBinary(t, binary, nil, "--help").Finish(0)
	for name := range settings {
		testbed.MustHold(t, help, strings.Replace(name, "_ALERTS_", "_<NAME>_", 1))
	}
}

// completeInBash presses Tab after the arguments. It stands in for the one function that the script needs of bash-completion.
const completeInBash = `
_get_comp_words_by_ref() { words=("${COMP_WORDS[@]}") cword=$COMP_CWORD cur=${COMP_WORDS[COMP_CWORD]}; }
source "$0"
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
__start_iggybridge 2>/dev/null
printf '%s\n' "${COMPREPLY[@]}"`

func TestThePackageCompletesEveryCommandAndItsFlags(t *testing.T) {
	t.Parallel()
	binary, _ := packagedService(t)
	script := packaged(t, "/usr/share/bash-completion/completions/iggybridge")
	helpOf := func(args ...string) string {
		return testbed.StartBinary(t, binary, nil, append(args, "--help")...).Finish(0)
	}
	complete := func(words ...string) string {
		bash := exec.Command("bash", append([]string{"-c", completeInBash, script, binary}, words...)...)
		return testbed.Start(t, bash, nil, "").Finish(0)
	}

	_, listed, _ := strings.Cut(helpOf(), "Available Commands:\n")
	listed, _, _ = strings.Cut(listed, "\n\n")
	testbed.MustHold(t, listed, "verify")
	commands := complete("")
	flagInHelp := regexp.MustCompile(`(?m)^ {6}(--[\w-]+)`)
	for line := range strings.Lines(listed) {
		command := strings.Fields(line)[0]
		testbed.MustHold(t, commands, command)
		flags := complete(command, "--")
		for _, match := range flagInHelp.FindAllStringSubmatch(helpOf(command), -1) {
			testbed.MustHold(t, flags, match[1])
		}
	}
	testbed.MustHold(t, read(t, packaged(t, "/usr/share/zsh/vendor-completions/_iggybridge")), "#compdef iggybridge")
	testbed.MustHold(t, read(t, packaged(t, "/usr/share/fish/vendor_completions.d/iggybridge.fish")), "complete -c iggybridge")
}
