package deploy

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"iggybridge/internal/test/testbed"
)

// lastChart packs the chart of the last release.
func lastChart(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "iggybridge.tgz")
	git := exec.Command("git", "-C", "..", "archive", "--prefix", "iggybridge/", "--output", path, "685c324:deploy/chart")
	testbed.Start(t, git, nil, "").Finish(0)
	return path
}

func TestAnUpgradeDuringAnOutageKeepsTheOldPodsUntilANewOneIsReady(t *testing.T) {
	t.Parallel()
	k := startKubernetes(t)
	k.startControllers()
	k.create("/api/v1/namespaces", `metadata: {name: iggy, labels: {pod-security.kubernetes.io/enforce: restricted}}`)
	upgrade := func(args ...string) {
		helm(t, 0, k.kubeconfig, append([]string{"upgrade", "--install", "--namespace", "iggy", "iggybridge"}, args...)...)
	}
	upgrade(lastChart(t), "--set", "secrets.IGGY_TOKEN.name=iggy,secrets.IGGY_TOKEN.key=token")
	old := k.awaitPods(2)
	for _, pod := range old {
		k.setReady(pod, "False")
	}

	upgrade("chart", "--reuse-values")
	testbed.Eventually(t, "one new pod beside the old ones", func() bool {
		status := get[struct {
			Status struct{ Replicas, UpdatedReplicas int }
		}](k, "/apis/apps/v1"+namespace+"deployments/iggybridge").Status
		return status.Replicas == 3 && status.UpdatedReplicas == 1
	})
	for _, pod := range old {
		if err := k.tryEviction(pod); err == nil || !strings.Contains(err.Error(), "disruption budget") {
			t.Fatalf("%s should be there, and safe from a drain, but its eviction gave: %v", pod, err)
		}
	}

	testbed.Eventually(t, "ready pods to replace the old ones", func() bool {
		pods := k.pods()
		fresh := slices.DeleteFunc(slices.Clone(pods), func(pod string) bool { return slices.Contains(old, pod) })
		for _, pod := range fresh {
			k.setReady(pod, "True")
		}
		return len(fresh) == 2 && len(pods) == 2
	})

	// A lone bridge with a checkpoint file is safe from a drain only while it is not ready.
	upgrade("chart", "--set", "replicas=1,stateClaim=mine")
	testbed.Eventually(t, "the pod with the claim", func() bool {
		listed, _ := k.call(http.MethodGet, "/api/v1"+namespace+"pods", "")
		return strings.Contains(string(listed), "claimName")
	})
	lone := k.awaitPods(1)[0]
	k.setReady(lone, "False")
	testbed.Eventually(t, "the budget to protect the pod", func() bool { return k.tryEviction(lone) != nil })
	k.setReady(lone, "True")
	testbed.Eventually(t, "the budget to let the pod go", func() bool { return k.tryEviction(lone) == nil })

	helm(t, 0, k.kubeconfig, "rollback", "--namespace", "iggy", "iggybridge", "1")
}

func (k *kubernetes) pods() (names []string) {
	type pod struct{ Metadata struct{ Name string } }
	for _, item := range get[struct{ Items []pod }](k, "/api/v1"+namespace+"pods").Items {
		names = append(names, item.Metadata.Name)
	}
	return names
}

func (k *kubernetes) awaitPods(n int) []string {
	k.t.Helper()
	testbed.Eventually(k.t, fmt.Sprint(n, " pods"), func() bool { return len(k.pods()) == n })
	return k.pods()
}

// setReady reports a running pod's readiness, as a kubelet would.
func (k *kubernetes) setReady(pod, ready string) {
	k.t.Helper()
	status := fmt.Sprintf(`{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": %q}]}}`, ready)
	_, err := k.call(http.MethodPatch, "/api/v1"+namespace+"pods/"+pod+"/status", status)
	must(k.t, err)
}

// tryEviction asks whether a drain could evict a pod, and leaves the pod there.
func (k *kubernetes) tryEviction(pod string) error {
	eviction := fmt.Sprintf(`{apiVersion: policy/v1, kind: Eviction, metadata: {name: %s}}`, pod)
	_, err := k.call(http.MethodPost, "/api/v1"+namespace+"pods/"+pod+"/eviction?dryRun=All", eviction)
	return err
}
