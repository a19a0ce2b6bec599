package deploy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"iggybridge/internal/test/testbed"
)

// A kubernetes is the real API server on etcd. It has no nodes, so it runs no pod.
type kubernetes struct {
	t          *testing.T
	url        string
	client     *http.Client
	kubeconfig string
}

const kubeToken = "for-this-test"

func startKubernetes(t *testing.T) *kubernetes {
	t.Helper()
	folder, pki := t.TempDir(), testbed.NewPKI(t)
	etcd, peer, addr := "http://"+testbed.FreeAddr(t), "http://"+testbed.FreeAddr(t), testbed.FreeAddr(t)
	testbed.Start(t, tool(t, "etcd", "--data-dir", folder+"/etcd", "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer), nil, "")
	host, port, _ := net.SplitHostPort(addr)
	server := testbed.Start(t, tool(t, "kube-apiserver", "--etcd-servers", etcd, "--bind-address", host, "--secure-port", port,
		"--advertise-address", host, "--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.0.0.0/24",
		"--tls-cert-file", pki.ServerCertFile, "--tls-private-key-file", pki.ServerKeyFile,
		"--token-auth-file", testbed.WriteFile(t, folder, "tokens", kubeToken+",admin,1,system:masters\n"),
		"--service-account-issuer", "https://"+addr, "--service-account-key-file", pki.ServerCertFile,
		"--service-account-signing-key-file", pki.ServerKeyFile, "--disable-admission-plugins", "ServiceAccount"), nil, "")
	k := &kubernetes{t: t, url: "https://" + addr, client: &http.Client{Transport: &http.Transport{TLSClientConfig: pki.ClientTLS()}}}
	k.kubeconfig = testbed.WriteFile(t, folder, "kubeconfig", fmt.Sprintf(`
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: test, user: {token: %s}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
current-context: test
`, k.url, pki.CAFile, kubeToken))
	testbed.Eventually(t, "the API server to be ready", func() bool {
		if server.Exited() {
			t.Fatal("the API server has exited")
		}
		_, err := k.call(http.MethodGet, "/readyz", "")
		return err == nil
	})
	return k
}

// startControllers makes Deployments create and replace their pods, and disruption budgets count them.
func (k *kubernetes) startControllers() {
	testbed.Start(k.t, tool(k.t, "kube-controller-manager", "--kubeconfig", k.kubeconfig, "--secure-port", "0",
		"--leader-elect=false", "--controllers", "deployment,replicaset,disruption"), nil, "")
}

func (k *kubernetes) call(method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(k.t.Context(), method, k.url+path, bytes.NewBufferString(body))
	must(k.t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + kubeToken}, "Content-Type": {"application/yaml"}}
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := k.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s %s", method, path, response.Status, answer)
	}
	return answer, err
}

func (k *kubernetes) create(path, yaml string) {
	k.t.Helper()
	_, err := k.call(http.MethodPost, path+"?fieldValidation=Strict", yaml)
	must(k.t, err)
}

func get[Object any](k *kubernetes, path string) (object Object) {
	k.t.Helper()
	body, err := k.call(http.MethodGet, path, "")
	must(k.t, err)
	must(k.t, json.Unmarshal(body, &object))
	return object
}

// defineOperatorKind stands in for one of the Prometheus Operator's definitions, and takes any content.
func (k *kubernetes) defineOperatorKind(kind, plural string) {
	k.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", fmt.Sprintf(`
metadata: {name: %[2]s.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]s}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, kind, plural))
	testbed.Eventually(k.t, kind+" to be served", func() bool {
		served, _ := k.call(http.MethodGet, "/apis/monitoring.coreos.com/v1", "")
		return bytes.Contains(served, []byte(plural))
	})
}
