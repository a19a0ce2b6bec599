// This is iggybridge with one more kind of sink, which posts events as lines of JSON.
package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"

	"iggybridge/cmd/iggybridge/app"
	"iggybridge/connector"
)

func main() {
	app.Program{Kinds: []app.Kind{app.NewKind("lake", newLake)}}.Main()
}

// A lake is both the sink and its settings, which are read from BRIDGE_LAKE_….
type lake struct {
	URL   string     `required:"true" desc:"Where to post the events."`
	Token app.Secret `required:"true" desc:"The bearer token."`
	Batch int        `default:"500" min:"1" desc:"The most events in one request."`
}

func newLake(settings lake, _ app.Instance) (connector.Sink, error) { return settings, nil }

func (l lake) Limits() connector.Limits { return connector.Limits{MaxBatch: l.Batch} }

func (l lake) Check(ctx context.Context, _ bool, report func(string, error)) {
	err := l.Publish(ctx, nil)
	report("post an empty batch", err)
}

func (l lake) Publish(ctx context.Context, messages []connector.Message) error {
	var lines bytes.Buffer
	for _, m := range messages {
		oneLine := bytes.ReplaceAll(m.Body, []byte("\n"), []byte(" "))
		fmt.Fprintf(&lines, "%s\n", oneLine)
	}
	token, err := l.Token.Read()
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, l.URL, &lines)
	if err != nil {
		return connector.Refuse("correct BRIDGE_LAKE_URL: %w", err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized {
		return connector.Refuse("the lake refuses BRIDGE_LAKE_TOKEN")
	}
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the lake answers %s", response.Status)
	}
	return nil
}
