package config

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"iggybridge/connector/entity/where"
	"iggybridge/connector/route"
	"iggybridge/internal/base/human"
	"iggybridge/internal/settings"
	"iggybridge/sinks/webhook"
)

// Route holds the variables of one route.
type Route struct {
	To      settings.Secret `required:"true" desc:"Where the route sends: nats, kafka, stdout, another sink, or a webhook's https:// or http:// URL."`
	From    string          `desc:"The feed that it reads. By default the first of nats and kafka in BRIDGE_SINKS."`
	Streams string          `desc:"A comma list of stream names, with * for any text. Only those streams and what they hold are sent. By default everything is."`
	Groups  routeGroups     `default:"all" desc:"A comma list of the groups to send; resource and activity stand for their groups, and parents are not added."`
	Where   expression      `verbatim:"true" desc:"A CEL expression that an event must match."`
	Start   routeStart      `desc:"Where to start when there is no checkpoint: current, latest, earliest, a time, or a duration back such as 1h. By default latest for a webhook, otherwise current."`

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

// Resolve implements [settings.Resolver].
func (v *Route) Resolve(r *settings.Reader) {
	scope := v.resolveScope(r)
	v.Config = route.Config{Scope: scope, Where: v.Where.filter, Start: v.Start.start}

	to, _ := settings.ReadTrimmed(v.To) // a file that cannot be read has been reported
	to = settings.Word(to)
	if scheme, _, isURL := strings.Cut(to, "://"); isURL {
		v.resolveWebhook(r, scheme)
		return
	}
	v.Sink = to
	r.Ignore(r.Name(&v.To)+" is not a webhook", &v.Requests)
}

// FillDefaults names the route's stream, subjects and topic after it, where no variable does.
// It also tells a webhook the names that it shows.
func (v *Route) FillDefaults(name string, cluster settings.Cluster) {
	upper := cluster.Into("IGGY_ROUTE_", "_") + strings.ToUpper(name)
	dotted := cluster.Into("iggy.route.", ".") + name
	v.NATS.Stream = cmp.Or(v.NATS.Stream, upper)
	v.NATS.SubjectPrefix = cmp.Or(v.NATS.SubjectPrefix, dotted)
	v.Kafka.Topic = cmp.Or(v.Kafka.Topic, dotted)
	if v.Webhook != nil {
		v.Webhook.Route = name
		v.Webhook.Cluster = string(cluster)
	}
}

type expression struct{ filter *where.Filter }

func (e *expression) Decode(text string) error {
	filter, err := compileQuotedOrNot(text)
	if err != nil {
		return fmt.Errorf("the expression is wrong %w", err)
	}
	e.filter = filter
	return nil
}

// compileQuotedOrNot drops the quotes that an env file leaves around the text
// only if it must, since an expression may well begin and end with a string.
func compileQuotedOrNot(text string) (*where.Filter, error) {
	filter, err := where.Compile(text)
	inner := settings.Unquoted(text)
	if err == nil || inner == text {
		return filter, err
	}
	filter, innerErr := where.Compile(inner)
	quotesMayBeItsOwn := strings.Contains(inner, text[:1])
	if innerErr != nil && quotesMayBeItsOwn {
		return nil, err
	}
	return filter, innerErr
}

type routeStart struct{ start route.Start }

func (s *routeStart) Decode(text string) error {
	switch settings.Word(text) {
	case "current":
		s.start = route.Start{}
	case "latest":
		s.start = route.Start{Latest: true}
	case "earliest":
		s.start = route.Start{Earliest: true}
	default:
		return s.decodeTime(text)
	}
	return nil
}

// clockSkew is how far ahead of this machine's clock a time may be, and still count as past.
const clockSkew = time.Minute

func (s *routeStart) decodeTime(text string) error {
	now := time.Now()
	since, err := human.ParseMoment(text, now)
	if err != nil {
		return settings.Invalid(text, "is not current, latest or earliest, and %w", err)
	}
	if since.After(now.Add(clockSkew)) {
		return settings.Invalid(text, "is in the future: give a time that has passed, or latest")
	}
	s.start = route.Start{Since: since}
	return nil
}
