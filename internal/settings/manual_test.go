package settings

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
)

var update = flag.Bool("update", false, "rewrite the table in docs/settings.md")

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile("../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func TestTheManualListsWhatTheHelpDoes(t *testing.T) {
	const head = "| Variable | Default | Meaning |\n|---|---|---|\n"
	var want string
	for _, entry := range regexp.MustCompile(`(?m)^  (\w+)(?: \(default (.+)\))?\n +(.+)$`).FindAllStringSubmatch(Help(), -1) {
		want += strings.ReplaceAll(fmt.Sprintf("| `%s` | `%s` | %s |\n", entry[1], entry[2], entry[3]), " ``", "")
	}
	if _, known := readEnvironment(); strings.Count(want, "\n") != len(known) {
		t.Fatalf("the help does not list %d variables:\n%s", len(known), Help())
	}
	before, got, _ := strings.Cut(read(t, "docs/settings.md"), head)
	if *update {
		if err := os.WriteFile("../../docs/settings.md", []byte(before+head+want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("run go test ./internal/settings -update\n%s", diff)
	}
}

// loadDeployed fails unless the variables, by their full names, are all known and good.
func loadDeployed(t *testing.T, environment map[string]string) *Settings {
	t.Helper()
	v := vars{}
	for name, value := range environment {
		v[strings.TrimPrefix(name, prefix+"_")] = value
	}
	s, warnings, err := load(t, v)
	if err != nil || len(warnings) > 0 {
		t.Fatal(warnings, err)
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
	login, _ := s.Iggy.Credentials()
	if root := compose.Services["iggy"].Environment; login.Username != root["IGGY_ROOT_USERNAME"] || login.Password != root["IGGY_ROOT_PASSWORD"] {
		t.Error("the bridge does not log in as Iggy's root")
	}
	if listeners := compose.Services["kafka"].Environment["KAFKA_ADVERTISED_LISTENERS"]; !strings.Contains(listeners, s.Kafka.Brokers[0]) {
		t.Errorf("Kafka does not advertise %s", s.Kafka.Brokers[0])
	}
	for name, service := range compose.Services {
		for _, port := range service.Ports {
			if !strings.HasPrefix(port, "127.0.0.1:") {
				t.Errorf("%s publishes %s beyond loopback", name, port)
			}
		}
	}
}

func TestTheKubernetesExampleGivesGoodSettings(t *testing.T) {
	var deployment struct {
		Spec struct {
			Template struct {
				Spec struct {
					Containers []struct {
						Env []struct{ Name, Value string }
					}
				}
			}
		}
	}
	_, example, _ := strings.Cut(read(t, "docs/deploying.md"), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	if err := yaml.Unmarshal([]byte(example), &deployment); err != nil {
		t.Fatal(err)
	}
	environment := map[string]string{}
	for _, v := range deployment.Spec.Template.Spec.Containers[0].Env {
		if environment[v.Name] = v.Value; strings.HasSuffix(v.Name, "_FILE") {
			environment[v.Name] = file(t, "secret")
		}
	}
	if nodes := loadDeployed(t, environment).Iggy.Nodes; len(nodes) != 3 {
		t.Errorf("the Iggy nodes are %q", nodes)
	}
}
