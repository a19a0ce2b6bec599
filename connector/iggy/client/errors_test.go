package client

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"iggybridge/connector/iggy/iggytest"
)

func TestErrorsNameTheLikelyCause(t *testing.T) {
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNotFound) }))
	defer gateway.Close()
	closed := httptest.NewServer(nil)
	closed.Close()
	at := func(url string) func(*Config) { return func(cfg *Config) { cfg.Nodes = []string{url} } }

	for cause, change := range map[string]func(*Config){
		"have the gateway pass /users/login on": at(gateway.URL),
		"IGGY_HTTP_ENABLED=true":                at(closed.URL),
		"An upgrade of Iggy":                    as(Credentials{Username: "wiped", Password: "hunter2"}),
		"removes every user and token":          as(Credentials{Token: "hunter2"}),
	} {
		_, client := cluster(t, iggytest.Options{}, change)
		_, err := client.Reader().Read(t.Context(), latest)
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "0.10") {
			t.Errorf("got %v, want an error that says %q and does not blame Iggy's version", err, cause)
		}
	}
}
