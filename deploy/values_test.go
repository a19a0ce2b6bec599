package deploy

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"iggybridge/internal/test/testbed"
)

// withVersion packs the chart under another version, as Flux does.
func withVersion(t *testing.T, version string) string {
	t.Helper()
	folder := t.TempDir()
	helm(t, 0, "", "package", "chart", "--version", version, "--destination", folder)
	return filepath.Join(folder, "iggybridge-"+version+".tgz")
}

func valuesFile(t *testing.T, values string) string {
	t.Helper()
	return testbed.WriteFile(t, t.TempDir(), "values.yaml", values)
}

// render also fails the test at a key that an object has twice, which Flux and Argo CD refuse.
func render(t *testing.T, args ...string) string {
	t.Helper()
	manifests := helm(t, 0, "", append([]string{"template", "mine"}, args...)...)
	documents := yaml.NewDecoder(strings.NewReader(manifests))
	for {
		err := documents.Decode(new(map[string]any))
		if errors.Is(err, io.EOF) {
			return manifests
		}
		must(t, err)
	}
}

func TestTheChartHasAKeyForAllThatHelmCreateOffers(t *testing.T) {
	t.Parallel()
	scaffold := filepath.Join(t.TempDir(), "scaffold")
	helm(t, 0, "", "create", scaffold)
	var offered map[string]any
	must(t, yaml.Unmarshal([]byte(read(t, scaffold+"/values.yaml")), &offered))
	delete(offered, "replicaCount")     // it has replicas
	delete(offered, "imagePullSecrets") // it has image.pullSecrets
	values, err := yaml.Marshal(offered)
	must(t, err)

	manifests := render(t, "chart", "--values", valuesFile(t, string(values)), "--set", "httpRoute.enabled=true")
	testbed.MustHold(t, manifests, `image: "nginx:`+sourceVersion(t)+`"`, `serviceAccountName: "mine-iggybridge"`,
		"kind: HTTPRoute", `"backendRefs":[{"name":"mine-iggybridge","port":80}]`)
}

func TestTheUsualKeysTakeEffect(t *testing.T) {
	t.Parallel()
	testbed.MustHold(t, render(t, withVersion(t, "0.2.0+5440f899e459"), "--values", "testdata/usual-values.yaml"),
		"helm.sh/chart: iggybridge-0.2.0_5440f899e459", `name: "bridge"`, `app.kubernetes.io/name: "metadata"`,
		"kind: ServiceAccount", `serviceAccountName: "cloud"`, "automountServiceAccountToken: true",
		`{"runAsNonRoot":true,"runAsUser":1000680000,"seccompProfile"`, `"readOnlyRootFilesystem":false`, "defaultMode: 292",
		"type: NodePort", `ingressClassName: "nginx"`, `path: "/ui"`, `"periodSeconds":30`, `readinessProbe: {"exec"`,
		"kind: HorizontalPodAutoscaler", "averageUtilization: 70", `"mountPath":"/keys"`, `"secretName":"keys"`,
		"{name: BRIDGE_SIGNING_KEY_FILE, value: /secrets/", "{name: BRIDGE_TRUSTED_KEYS_FILE, value: /secrets/")
}

func TestTheChartWorksAsASubchart(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	must(t, os.CopyFS(parent+"/charts/iggybridge", os.DirFS("chart")))
	testbed.WriteFile(t, parent, "Chart.yaml", `
apiVersion: v2
name: platform
version: 1.0.0
dependencies:
  - {name: iggybridge, version: "*", alias: prod, condition: prod.enabled}
  - {name: iggybridge, version: "*", alias: staging, condition: staging.enabled}
  - {name: iggybridge, version: "*", alias: unused, condition: unused.enabled}`)
	testbed.WriteFile(t, parent, "values.yaml", `
global: {region: eu}
prod: {enabled: true, settings: {CLUSTER: prod}, dashboard: {enabled: true}}
staging: {enabled: true, nameOverride: staging, podSecurityContext: {runAsNonRoot: true}}
unused: {enabled: false}`)

	manifests := render(t, parent)
	testbed.MustHold(t, manifests, `name: "mine-iggybridge"`, `name: "mine-staging"`, "BRIDGE_CLUSTER", `"panels"`)
	if deployments := strings.Count(manifests, "kind: Deployment"); deployments != 2 {
		t.Errorf("there are %d Deployments, want 2", deployments)
	}
	if groups := strings.Count(manifests, `"fsGroup":65532`); groups != 1 {
		t.Errorf("%d pods have the default fsGroup, want 1", groups)
	}
}

func TestTheManualsSpellingsSurviveYAML(t *testing.T) {
	t.Parallel()
	spellings := []struct{ typed, want string }{
		{"off", "off"}, {"OFF", "off"}, {`"off"`, "off"}, {"0", "0"}, {"1.5s", "1.5s"}, {"2 weeks", "2 weeks"}, {"1y", "1y"},
		{"134217728", "134217728"}, {"2025-10-13", "2025-10-13"}, {"2025-10-13 14:00 +02:00", "2025-10-13 14:00 +02:00"},
		{"2025-10-13T14:00:00+02:00", "2025-10-13T14:00:00+02:00"}, {"[a:1, b-*]", "a:1,b-*"}, {"'!exact'", "!exact"},
	}
	var values strings.Builder
	values.WriteString("settings:\n  NATS_TLS_FIRST: yes\n  KAFKA_TLS_ENABLED: false\n  RETENTION: null\n")
	for i, spelling := range spellings {
		fmt.Fprintf(&values, "  N%d_INTERVAL: %s\n", i, spelling.typed)
	}

	manifests := render(t, "chart", "--values", valuesFile(t, values.String()), "--set", "settings.CLUSTER=2")
	testbed.MustHold(t, manifests, `_TLS_FIRST, value: "true"`, `_TLS_ENABLED, value: "false"`, `_CLUSTER, value: "2"`)
	for i, spelling := range spellings {
		testbed.MustHold(t, manifests, fmt.Sprintf("BRIDGE_N%d_INTERVAL, value: %q", i, spelling.want))
	}
	if strings.Contains(manifests, "RETENTION") {
		t.Error("null did not unset a setting")
	}
}

func TestWhatYAMLHasChangedIsRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	const route = "routes:\n  a:\n    settings:\n      "
	for values, want := range map[string]string{
		route + "WHERE: !exact":                                    "BRIDGE_ROUTE_A_WHERE is empty",
		route + "WHERE:":                                           "BRIDGE_ROUTE_A_WHERE is empty",
		route + "STREAMS: []":                                      "BRIDGE_ROUTE_A_STREAMS is empty",
		route + "STREAMS: [orders, null]":                          "BRIDGE_ROUTE_A_STREAMS has an empty entry",
		route + "STREAMS: [orders, no]":                            "BRIDGE_ROUTE_A_STREAMS as false",
		"settings: {CLUSTER: 010}":                                 "BRIDGE_CLUSTER as 8",
		"settings: {KAFKA_OAUTH_CLIENT_ID: 104857600000000000001}": "BRIDGE_KAFKA_OAUTH_CLIENT_ID as",
	} {
		testbed.MustHold(t, helm(t, 1, "", "template", "chart", "--values", valuesFile(t, values)), want, "YAML", "in quotes")
	}
}
