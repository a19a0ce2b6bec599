package deploy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"iggybridge/internal/test/testbed"
)

// A prometheus is the real server, which scrapes all bridges as one job.
type prometheus struct {
	*testbed.Process
	t     *testing.T
	began time.Time
}

// hasten makes the rules' minutes into seconds. The limit of the lag shrinks less, for the sake of a busy machine.
func hasten(rules string) string {
	return regexp.MustCompile(`(for: |\[|offset )\d+[mhd]\b`).ReplaceAllStringFunc(
		strings.Replace(rules, "lag_seconds) > 60", "lag_seconds) > 15", 1),
		func(match string) string {
			return match[:len(match)-1] + map[byte]string{'m': "s", 'h': "m", 'd': "h"}[match[len(match)-1]]
		},
	)
}

func startPrometheus(t *testing.T, targets []string) *prometheus {
	t.Helper()
	folder, addr := t.TempDir(), testbed.FreeAddr(t)
	config := testbed.WriteFile(t, folder, "prometheus.yaml", fmt.Sprintf(`
global: {scrape_interval: 500ms, evaluation_interval: 500ms}
rule_files: [%s]
scrape_configs: [{job_name: bridges, static_configs: [{targets: ["%s"]}]}]
`, testbed.WriteFile(t, folder, "alerts.yaml", hasten(read(t, "chart/alerts.yaml"))), strings.Join(targets, `", "`)))
	cmd := tool(t, "prometheus", "--config.file", config, "--storage.tsdb.path", folder, "--web.listen-address", addr)
	p := &prometheus{testbed.Start(t, cmd, nil, addr), t, time.Now()}
	testbed.Eventually(t, "Prometheus to be ready", func() bool {
		if p.Exited() {
			t.Fatal("Prometheus has exited")
		}
		code, _ := p.Get("/-/ready")
		return code == http.StatusOK
	})
	return p
}

type series struct {
	Metric map[string]string
	Values [][2]json.RawMessage
}

// sinceTheStart evaluates expr for each second that Prometheus has run.
func (p *prometheus) sinceTheStart(expr string) []series {
	p.t.Helper()
	return p.query(expr, p.began, time.Now())
}

// query evaluates expr for each second from start to end.
func (p *prometheus) query(expr string, start, end time.Time) []series {
	p.t.Helper()
	code, body := p.Get("/api/v1/query_range?" + url.Values{
		"query": {expr}, "step": {"1"}, "start": {start.Format(time.RFC3339Nano)}, "end": {end.Format(time.RFC3339Nano)},
	}.Encode())
	var answer struct{ Data struct{ Result []series } }
	if json.Unmarshal([]byte(body), &answer) != nil || code != http.StatusOK {
		p.t.Fatalf("%s: %d %s", expr, code, body)
	}
	return answer.Data.Result
}

func (p *prometheus) await(expr string) {
	p.t.Helper()
	testbed.Eventually(p.t, expr, func() bool {
		now := time.Now()
		return len(p.query(expr, now, now)) > 0
	})
}

func (s series) everPositive() bool {
	for _, point := range s.Values {
		if value, _ := strconv.ParseFloat(strings.Trim(string(point[1]), `"`), 64); value > 0 {
			return true
		}
	}
	return false
}
