package admin

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"iggybridge/connector"
	"iggybridge/connector/event"
)

var (
	buildInfo   = prometheus.NewDesc("iggybridge_build_info", "Always 1, with the version as a label.", []string{"version"}, nil)
	iggyLatency = prometheus.NewDesc("iggybridge_iggy_latency_seconds", "How long Iggy's last answer took, or an open request has waited if that is longer.", nil, nil)
	iggyTime    = prometheus.NewDesc("iggybridge_iggy_request_duration_seconds", "The time taken by requests to Iggy.", nil, nil)

	roleNow    = perSink("role", "1 for the sink's role, and 0 for the others.", "role")
	ready      = perSink("ready", "1 if the sink is delivering or is a healthy standby.")
	rebuilding = perSink("rebuilding", "1 while a rebuild is owed or under way.")
	events     = perSink("events_total", "Events committed, or for a state sink keys put and deleted.", "kind")
	rebuilds   = perSink("rebuilds_total", "Rebuilds completed.", "reason")
	failures   = perSink("errors_total", "Attempts that failed.", "cause")
	commitTime = perSink("commit_duration_seconds", "The time taken by commits that had messages.")
	lastCommit = perSink("last_success_timestamp_seconds", "When a commit last succeeded. Renewing the lease is one.")
	lagOps     = perSink("lag_ops", "Ops from the sink's position to the server's head as last seen.")
	lagSeconds = perSink("lag_seconds", "The age of the oldest event that the destination lacks, or may lack.")
	marginOps  = perSink("expiry_margin_ops", "Ops that the server can still evict before the cursor expires.")
	evicted    = perSink("evicted_changes", "Changes in this bridge's memory that Iggy has evicted and the sink still lacks.")
	expiry     = perSink("expiry_ratio", "The lag as a share of the ops that the server retains. The cursor expires above 1.")
)

func perSink(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("iggybridge_"+name, help, append([]string{"sink"}, labels...), nil)
}

// These are reported from zero, so that an alert on a counter's increase sees the first one.
var (
	roles       = []connector.Role{connector.Waiting, connector.Standby, connector.Active, connector.Stopped}
	sinkReasons = []event.Reason{event.Initial, event.Expired, event.Reset, event.Requested, event.Periodic, event.GroupsChanged, event.DestinationLost}
	sinkCauses  = []connector.Cause{
		connector.CauseIggy, connector.CauseBehind, connector.CauseRebuild, connector.CauseSink, connector.CauseFenced, connector.CauseTooLarge,
	}
	routeCauses = []connector.Cause{connector.CauseFeed, connector.CauseWhere, connector.CauseSink, connector.CauseFenced, connector.CauseTooLarge}
)

func (b Bridge) metricsHandler() http.Handler {
	registry := prometheus.NewRegistry()
	withSource := prometheus.WrapRegistererWith(prometheus.Labels{"source": b.Source}, registry)
	withSource.MustRegister(collector{b})
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// The page is too small to be worth compressing.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8, DisableCompression: true})
}

// A collector reads the pipelines' status at each scrape, so that they need not know of Prometheus.
type collector struct{ bridge Bridge }

// Describe describes nothing, which Prometheus allows for metrics that come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	out <- prometheus.MustNewConstMetric(buildInfo, prometheus.GaugeValue, 1, c.bridge.Version)
	status := c.bridge.Status()
	requests, spent := c.bridge.Latency.sum()
	out <- prometheus.MustNewConstMetric(iggyLatency, prometheus.GaugeValue, status.IggyLatency.Seconds())
	out <- prometheus.MustNewConstSummary(iggyTime, requests, spent.Seconds(), nil)
	for _, sink := range status.Sinks {
		m := sinkMetrics{out: out, status: sink}
		m.collectRole()
		m.collectCounts()
		m.collectLag()
	}
}

// sinkMetrics reports those of one sink or route.
type sinkMetrics struct {
	out    chan<- prometheus.Metric
	status SinkStatus
}

func (m sinkMetrics) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	labels = append([]string{m.status.Name}, labels...)
	m.out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (m sinkMetrics) counter(desc *prometheus.Desc, count uint64, label string) {
	m.out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(count), m.status.Name, label)
}

func (m sinkMetrics) collectRole() {
	s := m.status
	for _, role := range roles {
		m.gauge(roleNow, oneIf(role == s.Role), string(role))
	}
	m.gauge(ready, oneIf(s.Ready))
	m.gauge(rebuilding, oneIf(s.Role == connector.Active && s.Rebuilding != ""))
	if !s.Route {
		m.gauge(evicted, float64(s.EvictedChanges))
	}
}

func (m sinkMetrics) collectCounts() {
	s := m.status
	for kind, count := range s.Messages {
		m.counter(events, count, kind)
	}
	_, hasGaps := s.Messages[string(event.KindGap)]
	if s.Route && !hasGaps {
		m.counter(events, 0, string(event.KindGap)) // so that an alert sees the first
	}

	causes := routeCauses
	if !s.Route {
		causes = sinkCauses
		for _, reason := range sinkReasons {
			m.counter(rebuilds, s.Rebuilds[reason], string(reason))
		}
	}
	for _, cause := range causes {
		m.counter(failures, s.Errors[cause], string(cause))
	}
	m.out <- prometheus.MustNewConstSummary(commitTime, s.Commits, s.CommitTime.Seconds(), nil, s.Name)
}

func (m sinkMetrics) collectLag() {
	s := m.status
	if s.CompleteAt.IsZero() {
		return // it has never reached its destination
	}
	m.gauge(lagSeconds, s.Lag.Seconds())
	if s.Role == connector.Standby {
		return // it has no position of its own
	}
	if !s.LastCommit.IsZero() {
		m.gauge(lastCommit, float64(s.LastCommit.UnixMilli())/1000)
	}
	if s.LogID == "" {
		return
	}
	lag := above(s.HeadOp, s.Op)
	m.gauge(lagOps, lag)
	if s.Route {
		return // it has no cursor in Iggy that could expire
	}

	lastEvicted := max(s.OldestOp, 1) - 1
	m.gauge(marginOps, above(s.Op, lastEvicted))
	// Until the server has evicted something, there is no telling how much it retains.
	ratio := 0.0
	if lastEvicted > 0 {
		retained := max(above(s.HeadOp, lastEvicted), 1)
		ratio = lag / retained
	}
	m.gauge(expiry, ratio)
}

// above returns how far op is above base, or 0. It subtracts before it converts,
// because ops can exceed what a float holds exactly.
func above(op, base uint64) float64 { return float64(max(op, base) - base) }

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
