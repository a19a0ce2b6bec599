package inspect

import (
	"bytes"
	"context"
	"encoding/json"
	"io"

	"iggybridge/connector"
	"iggybridge/internal/base/rawjson"
)

// TailJSON prints what a sink holds as one JSON object a line, until ctx ends:
// each event as it is stored or, if the sink has keys, {"key","value"} with
// null for a deletion. What is not JSON is given as text, under "foreign".
func TailJSON(ctx context.Context, scan Scan, hasKeys bool, out io.Writer) error {
	return tail(ctx, scan, out, func(m connector.Message) string {
		var body bytes.Buffer
		isJSON := json.Compact(&body, m.Body) == nil
		line := keyLine{Key: m.Subject}
		switch {
		case isJSON && hasKeys:
			line.Value = body.Bytes()
		case isJSON && body.Bytes()[0] == '{':
			return body.String()
		default:
			line.Foreign = string(m.Body)
		}
		text, _ := json.Marshal(line) // the value is valid
		return string(rawjson.Visible(text))
	})
}

// A keyLine is what [TailJSON] prints for anything but an event.
type keyLine struct {
	Key     string          `json:"key,omitempty"`
	Value   json.RawMessage `json:"value"`
	Foreign string          `json:"foreign,omitempty"`
}
