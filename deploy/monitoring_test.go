package deploy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/testbed"
)

// A fleet is several Iggy clusters with their bridges. Each cluster is named after its trouble.
type fleet struct {
	t       *testing.T
	nats    *testbed.NATSServer
	bridges []*testbed.Process
	targets []string
}

func (f *fleet) cluster(name string, options iggytest.Options) (*iggytest.Server, env) {
	sim, settings := testbed.Iggy(f.t, options)
	return sim, settings.With(env{"BRIDGE_CLUSTER": name, "BRIDGE_NATS_URL": f.nats.URL()})
}

// start runs a bridge that is to be scraped.
func (f *fleet) start(settings env) *testbed.Process {
	bridge := testbed.StartBridge(f.t, settings)
	f.bridges = append(f.bridges, bridge)
	f.targets = append(f.targets, bridge.Addr())
	return bridge
}

var withRoute = env{"BRIDGE_ROUTES": "team", "BRIDGE_ROUTE_TEAM_TO": "nats"}

func firing(alert, cluster string) string {
	return fmt.Sprintf(`ALERTS{alertstate="firing", alertname="IggyBridge%s", source="/iggy/%s"}`, alert, cluster)
}

func awaitStatus(t *testing.T, bridge *testbed.Process, text string) {
	t.Helper()
	testbed.Eventually(t, "the status to show "+text, func() bool {
		_, status := bridge.Get("/status")
		return strings.Contains(status, text)
	})
}

func TestEveryAlertFiresForItsFaultAndEveryPanelHasData(t *testing.T) {
	tool(t, "prometheus")
	t.Parallel()
	f := &fleet{t: t, nats: testbed.NATS(t, func(o *server.Options) { o.MaxPayload = 64 << 10 })}

	healthy, settings := f.cluster("healthy", iggytest.Options{})
	settings = settings.With(withRoute)
	f.start(settings.With(env{"BRIDGE_INSTANCE": "first"})).AwaitReady()
	f.start(settings.With(env{"BRIDGE_INSTANCE": "second"})).AwaitReady()

	_, settings = f.cluster("gone", iggytest.Options{})
	gone := f.start(settings).AwaitReady()

	link := testbed.NewProxy(t, f.nats.Proxy(0).Addr())
	cutOff, settings := f.cluster("cut-off", iggytest.Options{ResourceCapacity: 100, ActivityCapacity: 100})
	cutOff.ChurnResources(200)
	f.start(settings.With(env{"BRIDGE_NATS_URL": link.Addr()})).AwaitReady()

	outlasted, settings := f.cluster("outlasted", iggytest.Options{})
	keeper := f.start(settings.With(env{"BRIDGE_NATS_URL": link.Addr()})).AwaitReady()

	slow, settings := f.cluster("slow", iggytest.Options{})
	f.start(settings).AwaitReady()

	padded, settings := f.cluster("padded", iggytest.Options{})
	f.start(settings).AwaitReady()

	_, settings = f.cluster("paused", iggytest.Options{})
	settings["BRIDGE_LEASE"] = "500ms"
	holder := f.start(settings.With(env{"BRIDGE_INSTANCE": "first"})).AwaitReady()
	standby := f.start(settings.With(env{"BRIDGE_INSTANCE": "second"})).AwaitReady()

	unlistable, unlistableSettings := f.cluster("unlistable", iggytest.Options{})
	unlistableBridge := f.start(unlistableSettings.With(env{"BRIDGE_ADMIN_TOKEN": "a-long-admin-token"})).AwaitReady()

	misfiltered, settings := f.cluster("misfiltered", iggytest.Options{})
	f.start(settings.With(withRoute).With(env{"BRIDGE_ROUTE_TEAM_WHERE": `changes[0].path == "/name"`})).AwaitReady()

	// The route fails on both bridges, which hand it back and forth.
	refuser := httptest.NewServer(http.NotFoundHandler())
	defer refuser.Close()
	unheard, settings := f.cluster("unheard", iggytest.Options{})
	settings = settings.With(env{"BRIDGE_LEASE": "1s", "BRIDGE_ROUTES": "pager", "BRIDGE_ROUTE_PAGER_TO": refuser.URL})
	f.start(settings.With(env{"BRIDGE_INSTANCE": "first"})).AwaitReady()
	f.start(settings.With(env{"BRIDGE_INSTANCE": "second"})).AwaitReady()

	loseHistory := f.forgetfulCluster("expired")
	loseHistory()

	prom := startPrometheus(t, f.targets)
	prom.await(fmt.Sprintf("count(iggybridge_build_info) == %d", len(f.targets)))
	prom.await(firing("LostHistory", "expired"))

	gone.Kill()
	unheard.CreateStream("never-told")
	refusedAt := time.Now()
	misfiltered.CreateStream("has-no-changes")
	link.SetDown(true)
	cutOff.ChurnResources(80)
	outlasted.ChurnResources(20)
	awaitStatus(t, keeper, fmt.Sprintf(`"head_op": %d,`, outlasted.HeadOp()))
	outlasted.Node(0).SetCapacity(1, 1)
	slow.Node(0).SetDelay(3 * time.Second)
	padded.PadStream(padded.CreateStream("large"), 100<<10)
	failListings(t, unlistable, unlistableBridge)
	for range 4 {
		holder.Pause()
		awaitStatus(t, standby, `"role": "active"`)
		holder.Resume()
		awaitStatus(t, holder, `"role": "standby"`)
		holder, standby = standby, holder
		healthy.Churn(20)
	}

	proved := []string{"LostHistory"}
	for alert, cluster := range map[string]string{
		"Absent": "gone", "NoActiveSink": "cut-off", "NotReady": "cut-off", "Lagging": "cut-off", "CursorNearExpiry": "cut-off",
		"IggySlow": "slow", "EventTooLarge": "padded", "RebuildFailing": "unlistable", "FencedOften": "paused",
		"RouteGap": "expired", "RouteFilterFailing": "misfiltered", "HoldsEvictedChanges": "outlasted",
	} {
		prom.await("max_over_time(" + firing(alert, cluster) + "[1h])")
		proved = append(proved, alert)
	}
	requireSteadyLagAlert(t, prom, refusedAt)

	// The alert ends, and fires again for a restart that shows the same count under the same labels.
	prom.await("absent(" + firing("LostHistory", "expired") + ")")
	prom.await("absent(" + firing("RouteGap", "expired") + ")")
	loseHistory()
	prom.await(firing("LostHistory", "expired"))
	prom.await(firing("RouteGap", "expired"))

	if wrong := prom.sinceTheStart(`ALERTS{alertstate="firing", source="/iggy/healthy"}`); len(wrong) > 0 {
		t.Errorf("a healthy pair raised %v", wrong[0].Metric)
	}
	if _, alerts := prom.Get("/api/v1/alerts"); strings.Contains(alerts, "error expanding") || strings.Contains(alerts, "  ") {
		t.Errorf("a summary is broken, or names a label that is missing: %s", alerts)
	}
	for _, alert := range alertNames(t) {
		if !slices.Contains(proved, alert) {
			t.Errorf("no fault here proves the alert %s", alert)
		}
	}
	requireDataInEveryPanel(t, prom)

	for _, bridge := range f.bridges {
		bridge.Kill()
	}
	prom.await(`ALERTS{alertstate="firing", alertname="IggyBridgeAbsent", source=""}`)
}

// requireSteadyLagAlert demands that the alert for the held route became due when the
// event was as old as the rule's limit, by Prometheus' own clock, and that no takeover ended it.
func requireSteadyLagAlert(t *testing.T, prom *prometheus, refusedAt time.Time) {
	prom.await(firing("Lagging", "unheard"))
	prom.await(`count(max_over_time(iggybridge_role{source="/iggy/unheard", sink="pager", role="active"}[1h]) == 1) == 2`)
	// At each scrape, a bridge's lag leads back to the event. The margin is for a scrape that takes its time.
	lag := `iggybridge_lag_seconds{source="/iggy/unheard", sink="pager"}`
	const margin = 5
	if late := prom.sinceTheStart(fmt.Sprintf("timestamp(%s) - %[1]s > %d", lag, refusedAt.Unix()+margin)); len(late) > 0 {
		t.Errorf("the lag began again at %v", late[0])
	}
	if restarts := prom.sinceTheStart(`changes(ALERTS_FOR_STATE{alertname="IggyBridgeLagging", source="/iggy/unheard"}[1h]) > 0`); len(restarts) > 0 {
		t.Errorf("the alert began again: %v", restarts[0])
	}
}

// forgetfulCluster returns a function that restarts its bridge after history has
// expired, and lets Prometheus see the new process only once that has rebuilt.
func (f *fleet) forgetfulCluster(name string) (loseHistory func()) {
	sim, settings := f.cluster(name, iggytest.Options{ResourceCapacity: 20, ActivityCapacity: 20})
	settings = settings.With(withRoute).With(env{"BRIDGE_HTTP_ADDR": testbed.FreeAddr(f.t)})
	scrapes := testbed.NewProxy(f.t, settings["BRIDGE_HTTP_ADDR"])
	f.targets = append(f.targets, scrapes.Addr())
	bridge := testbed.StartReady(f.t, settings)
	awaitStatus(f.t, bridge, `"synced": 1`)
	return func() {
		scrapes.SetDown(true)
		bridge.Kill()
		sim.ChurnResources(50)
		bridge = testbed.StartBridge(f.t, settings)
		f.bridges = append(f.bridges, bridge)
		awaitStatus(f.t, bridge, `"expired": 1`)
		awaitStatus(f.t, bridge, `"gap": 1`)
		scrapes.SetDown(false)
	}
}

// failListings asks for a snapshot, of which Iggy then says each time that its anchor has expired.
func failListings(t *testing.T, sim *iggytest.Server, bridge *testbed.Process) {
	sim.Node(0).Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		listing := iggytest.IsListing(r)
		if listing {
			fmt.Fprintf(w, `{"status":"expired","log_id":%q,"head_op":%d,"oldest_op":1,"has_more":false,"records":[],"items":[]}`, sim.LogID(), sim.HeadOp())
		}
		return listing
	})
	if code, body := bridge.Post("/rebuild", "a-long-admin-token"); code != http.StatusAccepted {
		t.Fatalf("POST /rebuild answered %d %s", code, body)
	}
}

func requireDataInEveryPanel(t *testing.T, prom *prometheus) {
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr, LegendFormat string }
		}
	}
	must(t, json.Unmarshal([]byte(read(t, "chart/dashboard.json")), &dashboard))
	asGrafana := strings.NewReplacer("$source", ".*", "$sink", ".*", "$__rate_interval", "4s")
	requireData := func(what, expr, legend string) {
		found := prom.sinceTheStart(asGrafana.Replace(expr))
		if !slices.ContainsFunc(found, series.everPositive) {
			t.Errorf("%s shows nothing above zero: %s", what, expr)
			return
		}
		for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(legend, -1) {
			if found[0].Metric[label[1]] == "" {
				t.Errorf("%s has no label %s", what, label[1])
			}
		}
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			parts := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(variable.Query)
			requireData("the variable "+parts[2], parts[1], "{{"+parts[2]+"}}")
		}
	}
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" && len(panel.Targets) == 0 {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			requireData("the panel "+panel.Title, target.Expr, target.LegendFormat)
		}
	}
}

func alertNames(t *testing.T) (names []string) {
	for _, match := range regexp.MustCompile(`alert: IggyBridge(\w+)`).FindAllStringSubmatch(read(t, "chart/alerts.yaml"), -1) {
		names = append(names, match[1])
	}
	return names
}

func TestTheManualSaysWhatToDoAboutEachAlert(t *testing.T) {
	manual := read(t, "../docs/runbook.md")
	for _, alert := range alertNames(t) {
		if !strings.Contains(manual, "\n| `"+alert+"` |") {
			t.Errorf("%s is missing", alert)
		}
	}
}
