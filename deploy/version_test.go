package deploy

import (
	"regexp"
	"strings"
	"testing"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

// sourceVersion returns what a build with no tag and no flags reports.
func sourceVersion(t *testing.T) string {
	t.Helper()
	version := strings.Fields(testbed.Finish(t, 0, nil, "version"))[1]
	if !regexp.MustCompile(`^\d+\.\d+\.\d+$`).MatchString(version) {
		t.Fatalf("the version is %q", version)
	}
	return version
}

func requireVersionInMetric(t *testing.T, running *testbed.Process, want string) {
	t.Helper()
	_, metrics := running.Get("/metrics")
	if !regexp.MustCompile(`iggybridge_build_info{.*version="` + regexp.QuoteMeta(want) + `"`).MatchString(metrics) {
		t.Errorf("the metric does not have the version %s:\n%s", want, metrics)
	}
}

func TestTheCommandTheMetricTheImageTheChartAndThePackagesAgreeOnTheVersion(t *testing.T) {
	t.Parallel()
	version := sourceVersion(t)
	_, settings := testbed.Iggy(t, iggytest.Options{})
	bridge := testbed.StartReady(t, settings.With(env{"BRIDGE_SINKS": "stdout"}))
	requireVersionInMetric(t, bridge, version)

	testbed.MustHold(t, read(t, "../Dockerfile"), "\nARG VERSION="+version+"\n")
	testbed.MustHold(t, read(t, "../.goreleaser.yaml"), " version_template: "+version+"\n")
	testbed.MustHold(t, read(t, "chart/Chart.yaml"), "\nversion: "+version+"\n", "\nappVersion: \""+version+"\"\n")
}
