package config

import (
	"cmp"
	"strings"
	"time"

	"iggybridge/internal/base/human"
	"iggybridge/internal/settings"
	"iggybridge/sinks/webhook"
)

// Requests holds the variables that only a route to a webhook uses. It is
// exported because envconfig skips an embedded type that is not.
type Requests struct {
	Format        string          `default:"cloudevents" oneof:"cloudevents,batch,slack,discord,teams" desc:"What a webhook is sent: cloudevents, batch, slack, discord or teams."`
	Body          settings.Secret `verbatim:"true" desc:"A CEL expression whose value, as JSON, a webhook is sent in place of each event."`
	Headers       settings.Secret `desc:"A comma list of Name=value, with percent-encoded values, for a webhook's requests. It may replace Content-Type."`
	Secret        settings.Secret `desc:"A comma list of whsec_ secrets, with which a webhook's requests are signed."`
	Authorization settings.Secret `desc:"The whole value of the Authorization header of a webhook's requests."`
	Timeout       time.Duration   `default:"15s" min:"1ms" desc:"How long to wait for a webhook's answer."`
	TLS           settings.TLS
}

func (v *Route) resolveWebhook(r *settings.Reader, scheme string) {
	r.Ignore(r.Name(&v.To)+" is a webhook", &v.NATS.SubjectPrefix, &v.Retention)
	format := webhook.Format(v.Format)
	v.Config.Digest = format.IsChat()
	v.Config.Pace = format.Pace()
	if !r.Given(&v.Start) {
		v.Config.Start.Latest = true
	}
	v.Webhook = &webhook.Config{
		Endpoint: v.readEndpoint,
		Format:   format,
		Timeout:  v.Timeout,
		TLS:      v.TLS.Config(r, &v.To, webSchemes[scheme]),
	}
}

func (v *Route) readEndpoint() (webhook.Endpoint, error) {
	url, urlErr := settings.ReadTrimmed(v.To)
	secrets, secretsErr := settings.ReadTrimmed(v.Secret)
	authorization, authorizationErr := settings.ReadTrimmed(v.Authorization)
	headers, headersErr := settings.ReadTrimmed(v.Headers)
	body, bodyErr := v.Body.Read() // untrimmed, so that the places in its errors are right
	endpoint := webhook.Endpoint{
		URL:           url,
		Secrets:       human.SplitList(secrets),
		Authorization: authorization,
		Headers:       headers,
		Body:          unquotedBody(body),
	}
	return endpoint, cmp.Or(urlErr, secretsErr, authorizationErr, headersErr, bodyErr)
}

// unquotedBody drops the quotes that an env file leaves around a map or a list.
// With them the expression would compile, and every event would give the same string.
func unquotedBody(text string) string {
	trimmed := strings.TrimSpace(text)
	inner := settings.Unquoted(trimmed)
	isMapOrList := strings.HasPrefix(inner, "{") || strings.HasPrefix(inner, "[")
	if inner == trimmed || !isMapOrList {
		return text
	}
	beginsWithAString := strings.Contains(inner, trimmed[:1]+" +")
	if beginsWithAString {
		return text
	}
	return inner
}
