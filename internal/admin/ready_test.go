package admin

import (
	"net/http"
	"testing"

	"iggybridge/connector"
)

func TestReadinessCanLeaveTheRoutesOut(t *testing.T) {
	t.Parallel()
	heldRoute := &fakePipeline{status: connector.Status{Name: "alerts", Route: true, Role: connector.Active}}
	brokenSink := &fakePipeline{status: connector.Status{Name: "kafka", Role: connector.Waiting}}
	for _, c := range []struct {
		broken Worker
		path   string
		want   int
	}{
		{heldRoute, "/readyz", http.StatusServiceUnavailable},
		{heldRoute, "/readyz?routes=true", http.StatusServiceUnavailable},
		{heldRoute, "/readyz?routes=false", http.StatusOK},
		{heldRoute, "/readyz?routes=flase", http.StatusBadRequest},
		{brokenSink, "/readyz?routes=false", http.StatusServiceUnavailable},
	} {
		if code, body := ask(bridgeOf("", active(), c.broken), "GET", c.path, ""); code != c.want {
			t.Errorf("without %s, %s answers %d %s, want %d", c.broken.Status().Name, c.path, code, body, c.want)
		}
	}
}
