package app

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"iggybridge/cmd/iggybridge/app/config"
	"iggybridge/connector"
	"iggybridge/connector/route"
	"iggybridge/internal/base/quote"
	"iggybridge/internal/settings"
	"iggybridge/sinks/kafka"
	"iggybridge/sinks/nats"
	"iggybridge/sinks/webhook"
)

const routePrefix = settings.Prefix + "_ROUTE_"

var routeName = regexp.MustCompile(`^[a-z0-9_]{1,64}$`)

// A routeChoice is a route as its variables describe it.
type routeChoice struct {
	name string
	*config.Route
	// from is the feed that it reads, and to its sink unless that is a webhook.
	from, to sinkChoice
}

// A routing is what only a route has, of all instances.
type routing struct {
	config route.Config
	feed   *route.Feed
	// keeper has the checkpoint of a route whose sink has no place for one, unless that is in a file.
	keeper brokerKeeper
}

// A brokerKeeper keeps a checkpoint and no events.
type brokerKeeper interface {
	connector.Destination
	CheckpointKeeper
	Checker
	Close()
}

// addRoutes adds an instance for each route in the scope. It follows addSinks.
func (s *setup) addRoutes() {
	var names []string
	feeds, places := map[string]*route.Feed{}, s.placesOfSinks()
	for _, entry := range s.Routes {
		name := strings.ToLower(entry)
		_, isKind := findKind(s.kinds, name)
		switch _, isSink := s.findSink(name); {
		case !routeName.MatchString(name):
			s.reader.Fail(&s.Routes, "%s is not a valid name: use at most 64 letters, digits and _", quote.Mention(entry))
		case isKind || isSink:
			s.reader.Fail(&s.Routes, "%q is the name of a sink: give the route another", entry)
		case slices.Contains(names, name):
		case !s.wants(name):
			s.reader.Declare(routePrefix+variableName(name), new(config.Route))
		default:
			if r, ok := s.readRoute(name); ok && s.claimPlace(r, &places) {
				s.addRoute(r, feeds)
			}
		}
		names = append(names, name)
	}
	if len(names) > 0 && !s.Pipeline.Until.IsZero() {
		s.reader.Fail(&s.Routes, "a route never ends, and %s is for a job that does: unset one of them", s.reader.Name(&s.Until))
	}
}

// findSink returns the sink of this name in BRIDGE_SINKS or else, if a kind has the name, that kind.
func (s *setup) findSink(name string) (sinkChoice, bool) {
	if i := slices.IndexFunc(s.sinks, func(c sinkChoice) bool { return c.name == settings.Word(name) }); i >= 0 {
		return s.sinks[i], true
	} else if kind, ok := findKind(s.kinds, name); ok {
		return s.choose(kind.name, kind), true
	}
	return sinkChoice{}, false
}

func (c sinkChoice) isFeed() bool { return c.kind.name == "nats" || c.kind.name == "kafka" }

// readRoute reports false after a mistake.
func (s *setup) readRoute(name string) (routeChoice, bool) {
	r := routeChoice{name: name, Route: new(config.Route)}
	ok := s.reader.Read(routePrefix+variableName(name), r.Route)
	ok = s.reader.Require(r.Route, "the route "+name) && ok
	fail := func(field any, format string, args ...any) {
		s.reader.Fail(field, format, args...)
		ok = false
	}
	usable := func(field any, choice sinkChoice) {
		if !s.reader.Complete(choice.variables.values) {
			fail(field, "it is %s, whose settings are missing", choice.name)
			s.reader.Require(choice.variables.values, "the route "+name)
		}
	}

	if first := slices.IndexFunc(s.sinks, sinkChoice.isFeed); r.From == "" && first >= 0 {
		r.from = s.sinks[first]
	} else if r.From == "" {
		fail(&r.From, "it is missing, and BRIDGE_SINKS has neither nats nor kafka: a route reads the feed back from one of them")
	} else if r.from, _ = s.findSink(r.From); !r.from.isFeed() {
		fail(&r.From, "%s is not a feed that can be read back: use nats or kafka", quote.Mention(r.From))
	} else {
		usable(&r.From, r.from)
	}

	var known bool
	if r.to, known = s.findSink(r.Sink); known {
		usable(&r.To, r.to)
	} else if r.Sink != "" || ok && r.Webhook == nil { // it is not repeated: it may be a URL that lacks its scheme
		fail(&r.To, "it is neither a URL that begins with https:// or http://, nor a sink such as nats, kafka or stdout")
	}
	if r.Webhook != nil && !ok {
		s.openWebhook(r) // for its mistakes
	}
	r.NATS.Stream = cmp.Or(r.NATS.Stream, s.Cluster.Into("IGGY_ROUTE_", "_")+strings.ToUpper(name))
	r.NATS.SubjectPrefix = cmp.Or(r.NATS.SubjectPrefix, s.Cluster.Into("iggy.route.", ".")+name)
	r.Kafka.Topic = cmp.Or(r.Kafka.Topic, s.Cluster.Into("iggy.route.", ".")+name)
	return r, ok
}

func (r routeChoice) settingPrefix() string { return routePrefix + variableName(r.name) + "_" }

// routesBatches is shared among the routes, whose events take about three times the bytes of the feed's.
const routesBatches = 4 << 20

func (s *setup) addRoute(r routeChoice, feeds map[string]*route.Feed) {
	if feeds[r.from.name] == nil {
		reader, ok := s.open(r.from, s.describe(r.from.name)).(connector.FeedReader)
		if !ok {
			return
		}
		feeds[r.from.name] = &route.Feed{Reader: reader}
	}
	told := s.describe(r.name)
	told.Route, told.Retention = true, cmp.Or(r.Retention, told.Retention)
	told.retentionIsDefault = told.retentionIsDefault && r.Retention == 0
	told.place = place{r.NATS.Stream, r.NATS.SubjectPrefix, r.Kafka.Topic, r.settingPrefix()}
	var sink connector.Sink
	if r.Webhook != nil {
		sink = s.openWebhook(r)
	} else {
		sink = s.open(r.to, told)
	}
	if sink == nil {
		return
	}
	in := s.newInstance(r.name, sink)
	if in.holdsState() {
		s.reader.Fail(&r.To, "%s holds the current state, not events: use nats, kafka, stdout or a URL", r.to.name)
		return
	}
	in.route = &routing{config: r.Config, feed: feeds[r.from.name]}
	cfg := &in.route.config
	cfg.Name, cfg.ExactlyOnce = r.name, !in.usesFile()
	cfg.Source, cfg.Logger = s.Pipeline.Source, told.Logger
	cfg.Instance, cfg.Lease = cmp.Or(s.Pipeline.Instance, "iggybridge"), s.Lease
	if cfg.ExactlyOnce {
		cfg.LargestBatch = routesBatches / len(s.Routes)
	}
	if in.usesFile() && s.Checkpoint != "file" && r.to.kind.name != "stdout" {
		if in.route.keeper = s.openKeeper(r.from, told); in.route.keeper == nil {
			return
		}
		in.broker = route.Leased(sink, in.route.keeper)
	}
	in.newWorker = func(b *bridge, dest connector.Destination) (worker, error) {
		if i := slices.IndexFunc(b.instances, func(other *instance) bool { return other.name == r.from.name }); i >= 0 {
			in.route.feed.Writer, _ = b.workers[i].(route.Writer) // sinks come before routes
		}
		return route.New(in.route.feed, dest, *cfg), nil
	}
	s.makeReadable(in)
	s.instances = append(s.instances, in)
}

// openWebhook returns nil after a mistake in the settings.
func (s *setup) openWebhook(r routeChoice) connector.Sink {
	r.Webhook.SettingPrefix = r.settingPrefix()
	sink, err := webhook.New(*r.Webhook)
	if err != nil {
		s.reader.Note(err)
		return nil
	}
	s.opened = append(s.opened, sink)
	return sink
}

// openKeeper returns a place for a checkpoint in the feed's broker, or nil after a mistake in the settings.
func (s *setup) openKeeper(feed sinkChoice, in Instance) (keeper brokerKeeper) {
	err := errors.ErrUnsupported
	in.brokerPrefix = feed.variables.prefix + "_"
	switch v := feed.variables.values.(type) {
	case *config.NATS:
		keeper, err = nats.NewCheckpoints(natsConfig(*v, in))
	case *config.Kafka:
		keeper, err = kafka.NewCheckpoints(kafkaConfig(*v, v.Topic, in))
	}
	if err != nil {
		s.reader.Note(fmt.Errorf("the route %s: %w", in.Name, err))
		return nil
	}
	s.opened = append(s.opened, keeper)
	return keeper
}
