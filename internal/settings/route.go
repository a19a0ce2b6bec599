package settings

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/connector/entity/where"
	"iggybridge/connector/iggy"
	"iggybridge/connector/route"
	"iggybridge/internal/base/human"
	"iggybridge/sinks/webhook"
)

// Route holds the variables of one route.
type Route struct {
	To      Secret     `required:"true" desc:"Where the route sends: nats, kafka, stdout, another sink, or a webhook's https:// or http:// URL."`
	From    string     `desc:"The feed that it reads. By default the first of nats and kafka in BRIDGE_SINKS."`
	Streams string     `desc:"A comma list of stream names, with * for any text. Only those streams and what they hold are sent. By default everything is."`
	Groups  Groups     `default:"all" desc:"A comma list of the groups to send; resource and activity stand for their groups, and parents are not added."`
	Where   expression `verbatim:"true" desc:"A CEL expression that an event must match."`
	Start   routeStart `desc:"Where to start when there is no checkpoint: current, latest, earliest, a time, or a duration back such as 1h. By default latest for a webhook, otherwise current."`

	NATS struct {
		Stream        string `name:"stream" desc:"The stream of its events or, for a webhook, of its checkpoint. By default IGGY_ROUTE_ and its name."`
		SubjectPrefix string `name:"subject" split_words:"true" desc:"What its events' subjects begin with. By default iggy.route. and its name."`
	}
	Kafka struct {
		Topic string `name:"topic" desc:"The topic of its events, which with .checkpoint is that of its checkpoint. By default iggy.route. and its name."`
	}
	Retention time.Duration `min:"1s" or:"forever" long:"true" desc:"How long its topic or stream keeps an event, if the bridge creates it. By default BRIDGE_RETENTION."`
	Requests

	// Config is what they come to, without what all routes have in common.
	Config route.Config `ignored:"true"`
	// Sink is the name that To holds. It is empty for a webhook.
	Sink string `ignored:"true"`
	// Webhook is set if To is a URL. It has no SettingPrefix.
	Webhook *webhook.Config `ignored:"true"`
}

// Requests holds the variables that only a route to a webhook uses.
type Requests struct {
	Format        string        `default:"cloudevents" oneof:"cloudevents,batch,slack" desc:"What a webhook is sent: cloudevents, batch or slack."`
	Secret        Secret        `desc:"A comma list of whsec_ secrets, with which a webhook's requests are signed."`
	Authorization Secret        `desc:"The whole value of the Authorization header of a webhook's requests."`
	Timeout       time.Duration `default:"15s" min:"1ms" desc:"How long to wait for a webhook's answer."`
	TLS           TLS
}

func (v *Route) resolve(r *Reader) {
	scope := entity.Scope{Streams: entity.ParseStreams(v.Streams), Groups: iggy.Groups(v.Groups)}
	if scope.Carried() == 0 {
		r.Fail(&v.Groups, "it has none of the groups that streams hold, although %s is set: nothing would be sent", r.Name(&v.Streams))
	}
	if v.Streams != "" && scope.Streams == nil {
		r.Fail(&v.Streams, "it names no stream: unset it to send everything")
	}
	v.Config = route.Config{Scope: scope, Where: v.Where.filter, Start: v.Start.start}

	to, _ := v.To.trimmed() // a file that cannot be read has been reported
	scheme, _, isURL := strings.Cut(Word(to), "://")
	if !isURL {
		v.Sink = scheme
		r.Ignore(r.Name(&v.To)+" is not a webhook", &v.Requests)
		return
	}
	r.Ignore(r.Name(&v.To)+" is a webhook", &v.NATS.SubjectPrefix, &v.Retention)
	v.Config.Digest = webhook.Format(v.Format) == webhook.Slack
	v.Config.Start.Latest = v.Config.Start.Latest || !r.Given(&v.Start)
	v.Webhook = &webhook.Config{Endpoint: v.endpoint, Format: webhook.Format(v.Format), Timeout: v.Timeout, TLS: v.TLS.config(r, &v.To, webSchemes[scheme])}
}

func (v *Route) endpoint() (webhook.Endpoint, error) {
	url, urlErr := v.To.trimmed()
	secrets, secretsErr := v.Secret.trimmed()
	authorization, err := v.Authorization.trimmed()
	return webhook.Endpoint{URL: url, Secrets: human.SplitList(secrets), Authorization: authorization}, cmp.Or(urlErr, secretsErr, err)
}

type expression struct{ filter *where.Filter }

// Decode drops the quotes that an env file leaves around the text only if it
// must, since an expression may well begin and end with a string.
func (e *expression) Decode(text string) (err error) {
	if e.filter, err = where.Compile(text); err != nil && unquoted(text) != text {
		var again error
		if e.filter, again = where.Compile(unquoted(text)); again == nil || !strings.Contains(unquoted(text), text[:1]) {
			err = again
		}
	}
	if err != nil {
		return fmt.Errorf("the expression is wrong %w", err)
	}
	return nil
}

type routeStart struct{ start route.Start }

func (s *routeStart) Decode(text string) (err error) {
	switch Word(text) {
	case "current":
	case "latest":
		s.start.Latest = true
	case "earliest":
		s.start.Earliest = true
	default:
		if s.start.Since, err = human.ParseMoment(text, time.Now()); err != nil {
			return invalid(text, "is not current, latest or earliest, and "+err.Error())
		} else if s.start.Since.After(time.Now().Add(time.Minute)) {
			return invalid(text, "is in the future: give a time that has passed, or latest")
		}
	}
	return nil
}
