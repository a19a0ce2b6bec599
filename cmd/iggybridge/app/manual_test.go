package app

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"iggybridge/cmd/iggybridge/app/config"
)

var update = flag.Bool("update", false, "rewrite the table in docs/settings.md")

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile("../../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

// tableRows gives a row for each variable of the help. A secret shares one with its file, and so do the TLS variables of a server.
func tableRows(entries [][]string) (rows string) {
	for _, entry := range entries {
		name, byDefault, meaning := entry[1], entry[2], entry[3]
		server, tlsSetting, isTLS := strings.Cut(name, "_TLS_")
		switch {
		case strings.HasPrefix(meaning, "A file that holds BRIDGE_"):
			secret := strings.TrimSuffix(name, "_FILE")
			rows = strings.Replace(rows, "`"+secret+"`", "`"+secret+"[_FILE]`", 1)
			continue
		case tlsSetting == "ENABLED":
			name, meaning = server+"_TLS_…", "TLS for that connection."
		case isTLS && slices.Contains([]string{"CA_FILE", "CERT_FILE", "KEY_FILE", "SERVER_NAME"}, tlsSetting):
			continue
		}
		rows += strings.ReplaceAll(fmt.Sprintf("| `%s` | `%s` | %s |\n", name, byDefault, meaning), " ``", "")
	}
	return rows
}

func TestTheManualListsWhatTheHelpDoes(t *testing.T) {
	const head = "| Variable | Default | Meaning |\n|---|---|---|\n"
	help := standard.settingsHelp()
	entries := regexp.MustCompile(`(?m)^  ([\w<>]+)(?: \(default (.+)\))?\n +(.+)$`).FindAllStringSubmatch(help, -1)
	if n := strings.Count(help, "\n  BRIDGE_"); len(entries) != n {
		t.Fatalf("not all %d variables have a meaning:\n%s", n, help)
	}
	want := tableRows(entries)
	before, got, _ := strings.Cut(read(t, "docs/settings.md"), head)
	if *update {
		if err := os.WriteFile("../../../docs/settings.md", []byte(before+head+want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("run go test ./cmd/iggybridge/app -update\n%s", diff)
	}
}

// loadDeployed fails unless the variables, by their full names, are all known and good.
func loadDeployed(t *testing.T, environment map[string]string) *setup {
	t.Helper()
	s := readWith(t, environment, needs{})
	if r := s.reader; r.Err() != nil || len(r.Warnings())+len(r.Unknowns()) > 0 {
		t.Fatal(r.Err(), r.Warnings(), r.Unknowns())
	}
	return s
}

func TestComposeGivesGoodSettingsAndBindsToLoopback(t *testing.T) {
	var compose struct {
		Services map[string]struct {
			Environment map[string]string
			Ports       []string
		}
	}
	withDefaults := regexp.MustCompile(`\$\{\w+:-(.*?)\}`).ReplaceAllString(read(t, "docker-compose.yml"), "$1")
	if err := yaml.Unmarshal([]byte(withDefaults), &compose); err != nil {
		t.Fatal(err)
	}
	s := loadDeployed(t, compose.Services["bridge"].Environment)
	login, _ := s.iggy.Credentials()
	if root := compose.Services["iggy"].Environment; login.Username != root["IGGY_ROOT_USERNAME"] || login.Password != root["IGGY_ROOT_PASSWORD"] {
		t.Error("the bridge does not log in as Iggy's root")
	}
	kafka := s.sections["BRIDGE_KAFKA"].values.(*config.Kafka).Config.Brokers[0]
	if listeners := compose.Services["kafka"].Environment["KAFKA_ADVERTISED_LISTENERS"]; !strings.Contains(listeners, kafka) {
		t.Errorf("Kafka does not advertise %s", kafka)
	}
	hasRoute := s.anyOutput(func(o *output) bool { return routeOf(o) != nil })
	if !hasRoute || !s.config.ViewToken.IsSet() {
		t.Error("the bridge lacks a route or the console")
	}
	for name, service := range compose.Services {
		for _, port := range service.Ports {
			if !strings.HasPrefix(port, "127.0.0.1:") {
				t.Errorf("%s publishes %s beyond loopback", name, port)
			}
		}
	}
}
