package examples

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"iggybridge/internal/test/testbed"
)

// A service stands in for a real one, and takes only what its documentation describes.
type service struct {
	route, path string
	// header must match headerValue, unless it is empty.
	header, headerValue string
	acknowledgement     int
	// read returns the summary that a request holds.
	read func(body []byte) (string, error)
}

var services = map[string]service{
	"PagerDuty": {route: "pager", path: "/v2/enqueue", acknowledgement: http.StatusAccepted, read: readPagerDuty},
	"Splunk": {
		route: "splunk", path: "/services/collector/event", acknowledgement: http.StatusOK, read: readSplunk,
		header: "Authorization", headerValue: `^Splunk [0-9a-f-]{36}$`,
	},
	"Loki": {
		route: "loki", path: "/loki/api/v1/push", acknowledgement: http.StatusNoContent, read: readLoki,
		header: "X-Scope-OrgID", headerValue: `^\w+$`,
	},
	"Elasticsearch": {
		route: "elastic", path: "/logs-iggy-default/_doc", acknowledgement: http.StatusCreated, read: readElasticsearch,
		header: "Authorization", headerValue: `^ApiKey [\w+/=]+$`,
	},
	"OTLP logs": {route: "otlp", path: "/v1/logs", acknowledgement: http.StatusOK, read: readOTLP},
}

func (s service) standIn(t *testing.T, summaries io.Writer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		summary, err := s.read(body)
		err = errors.Join(err,
			demand(r.Method == http.MethodPost && r.URL.Path == s.path, "a POST to "+s.path),
			demand(r.Header.Get("Content-Type") == "application/json", "a JSON content type"),
			demand(regexp.MustCompile(s.headerValue).MatchString(r.Header.Get(s.header)), "the header "+s.header),
		)
		if err != nil {
			t.Errorf("%v\nin %s", err, body)
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		fmt.Fprintln(summaries, summary)
		w.WriteHeader(s.acknowledgement)
	}
}

func demand(holds bool, what string) error {
	if holds {
		return nil
	}
	return errors.New("the service demands " + what)
}

// decodeStrictly also refuses a key in another letter case, which encoding/json would take.
func decodeStrictly(body []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	again, err := json.Marshal(into)
	for _, key := range regexp.MustCompile(`[{,]("[\w@]+":)`).FindAllSubmatch(body, -1) {
		err = errors.Join(err, demand(bytes.Contains(again, key[1]), "another spelling of "+string(key[1])))
	}
	return err
}

// demandPlausible catches a time in the wrong unit.
func demandPlausible(at time.Time) error {
	return demand(at.Year() > 2020 && at.Before(time.Now().AddDate(1, 0, 0)), "a plausible time")
}

func demandNanoseconds(text string) error {
	n, err := strconv.ParseInt(text, 10, 64)
	return errors.Join(err, demandPlausible(time.Unix(0, n)))
}

func readPagerDuty(body []byte) (string, error) {
	var e struct {
		RoutingKey string `json:"routing_key"`
		Action     string `json:"event_action"`
		DedupKey   string `json:"dedup_key"`
		Payload    struct {
			Summary   string    `json:"summary"`
			Source    string    `json:"source"`
			Severity  string    `json:"severity"`
			Timestamp time.Time `json:"timestamp"`
			Component string    `json:"component"`
		} `json:"payload"`
	}
	err := decodeStrictly(body, &e)
	return e.Payload.Summary, errors.Join(err,
		demand(len(e.RoutingKey) == 32, "a key of 32 characters"),
		demand(e.Action == "trigger", "a trigger"),
		demand(e.DedupKey != "" && len(e.DedupKey) <= 255, "a dedup_key of up to 255 characters"),
		demand(e.Payload.Summary != "" && len([]rune(e.Payload.Summary)) <= 1024, "a summary of up to 1,024 characters"),
		demand(e.Payload.Source != "", "a source"),
		demand(slices.Contains([]string{"critical", "error", "warning", "info"}, e.Payload.Severity), "a known severity"),
	)
}

func readSplunk(body []byte) (string, error) {
	var e struct {
		Time       float64         `json:"time"`
		Source     string          `json:"source"`
		SourceType string          `json:"sourcetype"`
		Event      json.RawMessage `json:"event"`
	}
	var inner struct{ Data struct{ Summary string } }
	err := decodeStrictly(body, &e)
	err = errors.Join(err, json.Unmarshal(e.Event, &inner), demandPlausible(time.Unix(int64(e.Time), 0)))
	return inner.Data.Summary, err
}

func readLoki(body []byte) (string, error) {
	var push struct {
		Streams []struct {
			Labels map[string]string `json:"stream"`
			Values [][]string        `json:"values"`
		} `json:"streams"`
	}
	if err := decodeStrictly(body, &push); err != nil {
		return "", err
	}
	if len(push.Streams) != 1 || len(push.Streams[0].Values) != 1 || len(push.Streams[0].Values[0]) != 2 {
		return "", errors.New("the service demands a stream with a time and a line")
	}
	labels, entry := push.Streams[0].Labels, push.Streams[0].Values[0]
	var line struct{ Summary string }
	err := errors.Join(demand(len(labels) > 0, "a label"), demandNanoseconds(entry[0]), json.Unmarshal([]byte(entry[1]), &line))
	for name := range labels {
		err = errors.Join(err, demand(regexp.MustCompile(`^[a-zA-Z_]\w*$`).MatchString(name), "a valid name for the label "+name))
	}
	return line.Summary, err
}

func readElasticsearch(body []byte) (string, error) {
	var document struct {
		Timestamp time.Time         `json:"@timestamp"`
		Message   string            `json:"message"`
		Event     map[string]string `json:"event"`
		User      map[string]string `json:"user"`
	}
	err := decodeStrictly(body, &document)
	return document.Message, errors.Join(err, demandPlausible(document.Timestamp))
}

func readOTLP(body []byte) (string, error) {
	type value struct {
		Text string `json:"stringValue"`
	}
	type attribute struct {
		Key   string `json:"key"`
		Value value  `json:"value"`
	}
	var request struct {
		ResourceLogs [1]struct {
			Resource struct {
				Attributes []attribute `json:"attributes"`
			} `json:"resource"`
			ScopeLogs [1]struct {
				LogRecords [1]struct {
					Time       string      `json:"timeUnixNano"`
					Severity   int         `json:"severityNumber"`
					Body       value       `json:"body"`
					Attributes []attribute `json:"attributes"`
				} `json:"logRecords"`
			} `json:"scopeLogs"`
		} `json:"resourceLogs"`
	}
	err := decodeStrictly(body, &request)
	record := request.ResourceLogs[0].ScopeLogs[0].LogRecords[0]
	return record.Body.Text, errors.Join(err, demandNanoseconds(record.Time), demand(record.Severity >= 1 && record.Severity <= 24, "a known severity"))
}

// recipeOf has a shell read a recipe of webhooks.md, as a user's would.
func recipeOf(t *testing.T, heading string) testbed.Env {
	page, err := os.ReadFile("../webhooks.md")
	block := regexp.MustCompile("(?s)\n### " + heading + "\n.*?```sh\n(.*?)```").FindSubmatch(bytes.ReplaceAll(page, []byte("\r"), nil))
	if block == nil {
		t.Fatalf("webhooks.md has no recipe %q: %v", heading, err)
	}
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("the recipes need a shell")
	}
	env := testbed.Env{}
	for _, name := range regexp.MustCompile(`(?m)^export (\w+)=`).FindAllSubmatch(block[1], -1) {
		shell := exec.Command("sh", "-c", fmt.Sprintf(`%sprintf %%s "$%s"`, block[1], name[1]))
		env[string(name[1])] = testbed.Start(t, shell, nil, "").Finish(0)
	}
	return env
}

func TestEachWebhookRecipeSendsWhatItsServiceDocuments(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the built program")
	}
	t.Parallel()
	for heading, service := range services {
		t.Run(heading, func(t *testing.T) {
			t.Parallel()
			var summaries output
			server := httptest.NewServer(service.standIn(t, &summaries))
			t.Cleanup(server.Close)
			w := newWorld(t, "nats")
			w.env = w.env.With(recipeOf(t, heading))
			to := "BRIDGE_ROUTE_" + strings.ToUpper(service.route) + "_TO"
			documented, err := url.Parse(w.env[to])
			if err != nil {
				t.Fatal(err)
			}
			w.env[to] = server.URL + documented.Path
			await := func(summary string) {
				testbed.Eventually(t, summary, func() bool { return summaries.has(summary) || t.Failed() })
			}

			testbed.Finish(t, 0, w.env, "test", service.route)
			await("this is a test")

			bridge := w.startBridge(t)
			const hostile = `a","b":"\ 🦀`
			w.sim.DeleteStream(w.sim.CreateStream(hostile))
			await("deleted stream " + strconv.Quote(hostile))

			bridge.Terminate()
			bridge.Finish(0)
			w.sim.ChurnResources(50) // more than its ring holds
			w.startBridge(t)
			await("may be missing")
		})
	}
}
