package deploy

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

// helm keeps away from the user's own clusters and configuration.
func helm(t *testing.T, wantCode int, kubeconfig string, args ...string) string {
	t.Helper()
	home := t.TempDir()
	settings := env{"HOME": home, "HELM_CACHE_HOME": home, "HELM_CONFIG_HOME": home, "HELM_DATA_HOME": home, "KUBECONFIG": kubeconfig}
	return testbed.Start(t, tool(t, "helm", args...), settings, "").Finish(wantCode)
}

func TestTheChartPassesLintAndRefusesHarmfulValues(t *testing.T) {
	t.Parallel()
	helm(t, 0, "", "lint", "--strict", "chart")
	helm(t, 0, "", "lint", "--strict", "chart", "--values", "chart/example-values.yaml")
	for value, want := range map[string]string{
		"replica=3":                                 "replica",
		"routes.team-a.settings.TO=nats":            "team-a",
		"secrets.IGGY_TOKEN.name=mine":              "key",
		"settings.IGGY_PASSWORD=hunter2":            "BRIDGE_IGGY_PASSWORD is a secret",
		"routes.a.settings.TO=https://host/hunter2": "BRIDGE_ROUTE_A_TO is a secret",
		"routes.a.settings.HEADERS=Key=hunter2":     "BRIDGE_ROUTE_A_HEADERS is a secret",
		"routes.a.settings.BODY=hunter2":            "BRIDGE_ROUTE_A_BODY is a secret",
		"settings.BRIDGE_LEASE=5s":                  "leave out BRIDGE_",
		"settings.INSTANCE=both":                    "to the chart",
		"settings.CHECKPOINT=file":                  "set stateClaim",
		"settings.SINKS={nats,stdout}":              "set stateClaim",
		"stateClaim=mine":                           "set replicas to 1",
		"settings.SIGNING_KEY=hunter2":              "BRIDGE_SIGNING_KEY is a secret",
		"replicaCount=3":                            "this chart has replicas",
		"imagePullSecrets[0].name=registry":         "this chart has image.pullSecrets",
		"httpRoute.enabled=true":                    "needs parentRefs",
	} {
		if output := helm(t, 1, "", "template", "chart", "--set", value); !strings.Contains(output, want) || strings.Contains(output, "hunter2") {
			t.Errorf("%s: want %q and no secret, got: %s", value, want, output)
		}
	}
}

const namespace = "/namespaces/iggy/"

type podTemplate struct {
	Metadata struct{ Labels map[string]string }
	Spec     json.RawMessage
}

func TestTheInstalledChartRunsAPairWithRoutesAndTheConsole(t *testing.T) {
	t.Parallel()
	k := startKubernetes(t)
	sim, _ := testbed.Iggy(t, iggytest.Options{Nodes: 3})
	nats, kafka := testbed.NATS(t), testbed.Kafka(t)
	var posted sync.Map
	slack := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posted.Store(strings.Contains(string(body), "orders-tmp"), string(body))
	}))
	t.Cleanup(slack.Close)

	k.defineOperatorKind("PodMonitor", "podmonitors")
	k.defineOperatorKind("PrometheusRule", "prometheusrules")
	k.create("/api/v1/namespaces", `metadata: {name: iggy, labels: {pod-security.kubernetes.io/enforce: restricted}}`)
	k.create("/api/v1"+namespace+"secrets", fmt.Sprintf(`
metadata: {name: iggybridge}
stringData: {iggy-token: %q, admin-token: to-rebuild-or-skip, view-token: to-view-the-console, slack-url: %q}`, iggytest.Token, slack.URL))
	install := []string{"upgrade", "--install", "--namespace", "iggy"}
	helm(t, 0, k.kubeconfig, append(install, "iggybridge", "chart", "--values", "chart/example-values.yaml",
		"--set", "settings.IGGY_URL={"+strings.Join(sim.URLs(), ",")+"}",
		"--set", "settings.NATS_URL="+nats.URL(), "--set", "settings.KAFKA_BROKERS="+kafka.Brokers()[0])...)
	helm(t, 0, k.kubeconfig, append(install, "lone", "chart", "--set", "replicas=1,stateClaim=mine,settings.CHECKPOINT=file,"+
		"serviceAccountName=msk,nodeSelector.disk=ssd,tolerations[0].key=spot,tolerations[0].operator=Exists,image.pullSecrets={registry},"+
		"extraEnv[0].name=GOMEMLIMIT,extraEnv[0].value=200MiB,podLabels.team=data,podAnnotations.owner=data,service.annotations.owner=data")...)

	helm(t, 0, k.kubeconfig, append(install, "usual", withVersion(t, "0.2.0+5440f899e459"), "--values", "testdata/usual-values.yaml")...)

	admitPod(t, k, "lone-iggybridge", 1)
	admitPod(t, k, "bridge", 1) // the autoscaler has yet to act
	pod := admitPod(t, k, "iggybridge", 2)
	requireMonitoringAndSelectors(t, k, pod.Metadata.Labels)

	settings, probes := playKubelet(t, k, pod)
	orders, european := sim.CreateStream("orders"), sim.CreateStream("orders-eu") // or else check would warn of the route's STREAMS
	if output := testbed.Finish(t, 0, settings, "check"); strings.Contains(output, "warn") {
		t.Errorf("check warns:\n%s", output)
	}
	sim.DeleteStream(orders)
	sim.DeleteStream(european)
	holder := testbed.StartReady(t, settings.With(env{"BRIDGE_INSTANCE": "first"}))
	standby := testbed.StartReady(t, settings.With(env{"BRIDGE_INSTANCE": "second"}))
	for _, path := range append(probes, "/ui/") {
		if code, body := standby.Get(path); code != http.StatusOK && (path != "/ui/" || !strings.Contains(body, "<form")) {
			t.Errorf("%s answered %d %s", path, code, body)
		}
	}
	if code, body := holder.Post("/rebuild", "to-rebuild-or-skip"); code != http.StatusAccepted {
		t.Errorf("POST /rebuild answered %d %s", code, body)
	}
	sim.DeleteStream(sim.CreateStream("orders-tmp"))
	sim.DeleteStream(sim.CreateStream("orders"))
	testbed.Eventually(t, "the webhook to hear of the deletion", func() bool {
		body, ok := posted.Load(false)
		return ok && strings.Contains(body.(string), "orders")
	})
	if body, ok := posted.Load(true); ok {
		t.Errorf("WHERE let this through: %s", body)
	}
	team := kafka.Read("iggy.prod.route.team_a")
	testbed.Eventually(t, "the team's topic to have its events", func() bool { return team.Len() >= 4 })
}

// admitPod submits a Deployment's pod, which the namespace holds to the restricted security standard.
func admitPod(t *testing.T, k *kubernetes, name string, wantReplicas int) podTemplate {
	t.Helper()
	spec := get[struct {
		Spec struct {
			Replicas int
			Template podTemplate
		}
	}](k, "/apis/apps/v1"+namespace+"deployments/"+name).Spec
	if spec.Replicas != wantReplicas {
		t.Errorf("%s has %d replicas, want %d", name, spec.Replicas, wantReplicas)
	}
	k.create("/api/v1"+namespace+"pods", fmt.Sprintf(`{"metadata": {"name": %q}, "spec": %s}`, name, spec.Template.Spec))
	return spec.Template
}

func requireMonitoringAndSelectors(t *testing.T, k *kubernetes, podLabels map[string]string) {
	t.Helper()
	type selecting struct {
		Spec struct {
			Selector struct{ MatchLabels map[string]string }
		}
	}
	const operator = "/apis/monitoring.coreos.com/v1" + namespace
	for kind, selector := range map[string]map[string]string{
		"the budget":     get[selecting](k, "/apis/policy/v1"+namespace+"poddisruptionbudgets/iggybridge").Spec.Selector.MatchLabels,
		"the PodMonitor": get[selecting](k, operator+"podmonitors/iggybridge").Spec.Selector.MatchLabels,
		"the Service": get[struct {
			Spec struct{ Selector map[string]string }
		}](k, "/api/v1"+namespace+"services/iggybridge").Spec.Selector,
	} {
		if diff := cmp.Diff(podLabels, selector); diff != "" {
			t.Errorf("%s does not select the pods: %s", kind, diff)
		}
	}

	type rules struct {
		Groups []struct {
			Rules []struct {
				Alert, Expr, For string
				Annotations      map[string]string
			}
		}
	}
	var want rules
	must(t, yaml.Unmarshal([]byte(read(t, "chart/alerts.yaml")), &want))
	if diff := cmp.Diff(want, get[struct{ Spec rules }](k, operator+"prometheusrules/iggybridge").Spec); diff != "" {
		t.Errorf("the PrometheusRule is not alerts.yaml: %s", diff)
	}
	if get[struct{ Data map[string]string }](k, "/api/v1"+namespace+"configmaps/iggybridge").Data["iggybridge.json"] != read(t, "chart/dashboard.json") {
		t.Error("the ConfigMap is not dashboard.json")
	}
}

// playKubelet returns the container's environment, with its secrets written to a folder, and the paths of its probes.
func playKubelet(t *testing.T, k *kubernetes, pod podTemplate) (settings env, probes []string) {
	t.Helper()
	type probe struct{ HTTPGet struct{ Path string } }
	var spec struct {
		Containers []struct {
			Env                           []struct{ Name, Value string }
			VolumeMounts                  []struct{ MountPath string }
			LivenessProbe, ReadinessProbe probe
		}
		Volumes []struct {
			Projected struct {
				Sources []struct {
					Secret struct {
						Name  string
						Items []struct{ Key, Path string }
					}
				}
			}
		}
	}
	must(t, json.Unmarshal(pod.Spec, &spec))
	container, folder := spec.Containers[0], t.TempDir()
	for _, source := range spec.Volumes[0].Projected.Sources {
		secret := get[struct{ Data map[string][]byte }](k, "/api/v1"+namespace+"secrets/"+source.Secret.Name)
		for _, item := range source.Secret.Items {
			testbed.WriteFile(t, folder, item.Path, string(secret.Data[item.Key]))
		}
	}
	settings = env{}
	for _, v := range container.Env {
		settings[v.Name] = strings.NewReplacer("$$", "$", container.VolumeMounts[0].MountPath, folder).Replace(v.Value)
	}
	delete(settings, "BRIDGE_HTTP_ADDR") // which is on every interface, and the same for both
	return settings, []string{container.LivenessProbe.HTTPGet.Path, container.ReadinessProbe.HTTPGet.Path}
}
