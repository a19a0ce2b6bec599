package app

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"

	"iggybridge/cmd/iggybridge/app/config"
	"iggybridge/connector"
	"iggybridge/connector/route"
	"iggybridge/internal/base/quote"
	"iggybridge/internal/settings"
	"iggybridge/sinks/webhook"
)

const routePrefix = settings.Prefix + "_ROUTE_"

var routeName = regexp.MustCompile(`^[a-z0-9_]{1,64}$`)

// A routeChoice is a route as its variables describe it.
type routeChoice struct {
	name   string
	config *config.Route
	// from is the feed that it reads, and to its sink unless that is a webhook.
	from, to sinkChoice
}

func (r routeChoice) settingPrefix() string { return routePrefix + variableName(r.name) + "_" }

// addRoutes adds an output for each route that the command needs. It follows addSinks.
func (s *setup) addRoutes() {
	seen := map[string]bool{}
	for _, entry := range s.config.Routes {
		name := strings.ToLower(entry)
		if err := s.vetRouteName(entry); err != nil {
			s.reader.Fail(&s.config.Routes, "%w", err)
			continue
		}
		if seen[name] {
			continue // listed twice
		}
		seen[name] = true
		if !s.needs.includes(name) {
			s.reader.Declare(routePrefix+variableName(name), new(config.Route))
			continue
		}
		r, ok := s.readRoute(name)
		if !ok {
			continue
		}
		switch {
		case s.needsWebhookAlone(r):
			s.addWebhookAlone(r)
		case s.claimForRoute(r):
			s.addRoute(r)
		}
	}
	s.refuseUnknownRouteVariables(slices.Sorted(maps.Keys(seen)))
	if len(s.config.Routes) > 0 && !s.config.Pipeline.Until.IsZero() {
		s.reader.Fail(&s.config.Routes, "a route never ends, and %s is for a job that does: unset one of them", s.reader.Name(&s.config.Until))
	}
}

func (s *setup) vetRouteName(entry string) error {
	if !routeName.MatchString(strings.ToLower(entry)) {
		return settings.Invalid(entry, "is not a valid name: use at most 64 letters, digits and _")
	}
	if _, isSink := s.findSink(entry); isSink {
		return fmt.Errorf("%q is the name of a sink: give the route another", entry)
	}
	return nil
}

// readRoute reports false after a mistake, and goes on to find the others.
func (s *setup) readRoute(name string) (routeChoice, bool) {
	r := routeChoice{name: name, config: new(config.Route)}
	valid := s.reader.Read(routePrefix+variableName(name), r.config)
	complete := s.reader.Require(r.config, "the route "+name)
	r.config.FillDefaults(name, s.config.Cluster)

	hasFeed := true
	if !s.needsWebhookAlone(r) {
		r.from, hasFeed = s.chooseFeed(r)
		if valid && hasFeed {
			s.refuseMissingGroups(r)
		}
	}
	ok := valid && complete && hasFeed
	if r.config.Webhook != nil {
		if !ok {
			s.noteWebhookMistakes(r)
		}
		return r, ok
	}
	if r.config.Sink == "" && !ok {
		return r, false // TO is missing or unreadable, as has been said
	}

	var hasSink bool
	r.to, hasSink = s.chooseSink(r)
	return r, ok && hasSink
}

// chooseFeed follows the route's FROM.
func (s *setup) chooseFeed(r routeChoice) (sinkChoice, bool) {
	from := &r.config.From
	if *from == "" {
		for _, choice := range s.sinks {
			if choice.kind.isFeed() {
				return choice, true
			}
		}
		s.reader.Fail(from, "it is missing, and BRIDGE_SINKS has neither %s: a route reads the feed back from one of them", feedNames(s.kinds, "nor"))
		return sinkChoice{}, false
	}
	choice, found := s.findSink(*from)
	if !found || !choice.kind.isFeed() {
		s.reader.Fail(from, "%s is not a feed that can be read back: use %s", quote.Mention(*from), feedNames(s.kinds, "or"))
		return sinkChoice{}, false
	}
	complete := s.requireSettings(r, from, choice)
	return choice, complete
}

// chooseSink follows a TO that is no URL.
func (s *setup) chooseSink(r routeChoice) (sinkChoice, bool) {
	choice, found := s.findSink(r.config.Sink)
	if !found {
		// The value is not repeated: it may be a URL that lacks its scheme.
		s.reader.Fail(&r.config.To, "it is neither a URL that begins with https:// or http://, nor a sink such as nats, kafka or stdout")
		return sinkChoice{}, false
	}
	complete := s.requireSettings(r, &r.config.To, choice)
	return choice, complete
}

// requireSettings blames the route's variable that chose a sink, as well as those that the sink lacks.
func (s *setup) requireSettings(r routeChoice, variable any, choice sinkChoice) (complete bool) {
	if s.reader.Complete(choice.section.values) {
		return true
	}
	s.reader.Fail(variable, "it is %s, whose settings are missing", choice.name)
	s.reader.Require(choice.section.values, "the route "+r.name)
	return false
}

func (s *setup) needsWebhookAlone(r routeChoice) bool {
	return s.needs.noFeed && r.config.Webhook != nil
}

// addWebhookAlone adds an output that cannot run.
func (s *setup) addWebhookAlone(r routeChoice) {
	if sink := s.openRouteSink(r, s.routeInstance(r)); sink != nil {
		s.outputs = append(s.outputs, s.newOutput(r.name, sink))
	}
}

// addRoute adds nothing after a mistake in the settings.
func (s *setup) addRoute(r routeChoice) {
	feed, ok := s.sharedFeed(r.from)
	if !ok {
		return
	}
	in := s.routeInstance(r)
	sink := s.openRouteSink(r, in)
	if sink == nil {
		return
	}
	o := s.newOutput(r.name, sink)
	if o.holdsState() {
		s.reader.Fail(&r.config.To, "%s holds the current state, not events: use nats, kafka, stdout or a URL", r.to.name)
		return
	}

	wantsFile := s.config.Checkpoint == "file" || r.to.kind.checkpointInFile
	if !o.sinkKeepsCheckpoint() && !wantsFile {
		keeper, err := s.openKeeper(r.from, in)
		if err != nil {
			s.reader.Note(fmt.Errorf("%s: %w", in.inWords(), err))
			return
		}
		o.keeper = keeper
		o.broker = route.Leased(sink, keeper)
	}
	o.producer = &routeProducer{setup: s, output: o, config: s.routeConfig(r, o, in.Logger), feed: feed, from: r.from.name}
	s.outputs = append(s.outputs, o)
}

// sharedFeed opens a feed once, for all the routes that read it.
func (s *setup) sharedFeed(from sinkChoice) (*route.Feed, bool) {
	if feed := s.feeds[from.name]; feed != nil {
		return feed, true
	}
	reader, ok := s.openReader(from)
	if !ok {
		return nil, false
	}
	if s.writes(from) && s.config.Keyring != nil && !s.config.Keyring.CanSign() {
		s.reader.Warn("BRIDGE_SIGNING_KEY_FILE is missing, although BRIDGE_TRUSTED_KEYS_FILE is set: routes will pass on nothing that this bridge writes to %s", from.name)
	}
	feed := &route.Feed{Reader: reader, Keys: s.config.Keyring, Heartbeat: s.config.Pipeline.HeartbeatInterval}
	s.feeds[from.name] = feed
	return feed, true
}

// routeInstance returns what a route's sink is told of itself.
func (s *setup) routeInstance(r routeChoice) Instance {
	in := s.instance(r.name)
	in.Route = true
	in.routeConfig = r.config
	in.routePrefix = r.settingPrefix()
	if r.config.Retention != 0 {
		in.Retention = r.config.Retention
		in.retentionIsDefault = false
	}
	return in
}

// routesBatchBytes is shared among the routes, whose events take about three times the bytes of the feed's.
const routesBatchBytes = 4 << 20

// routeConfig adds to the route's own settings what all routes have in common.
func (s *setup) routeConfig(r routeChoice, o *output, logger *slog.Logger) route.Config {
	cfg := r.config.Config
	cfg.Name = r.name
	cfg.Source = s.config.Pipeline.Source
	cfg.Instance = cmp.Or(s.config.Pipeline.Instance, "iggybridge")
	cfg.Lease = s.config.Lease
	cfg.Logger = logger
	if !s.writes(r.from) {
		cfg.CheckGroups = r.config.GroupsCheck(s.reader)
	}
	if o.keeper != nil {
		cfg.Earlier = s.newEarlierSearch(r, s.routeInstance(r)).find
	}
	if o.sinkKeepsCheckpoint() {
		cfg.ExactlyOnce = true
		cfg.LargestBatch = routesBatchBytes / len(s.config.Routes)
	}
	return cfg
}

// openRouteSink returns nil after a mistake in the settings.
func (s *setup) openRouteSink(r routeChoice, in Instance) connector.Sink {
	if r.config.Webhook != nil {
		return s.openWebhook(r)
	}
	return s.open(r.to, in)
}

// openWebhook returns nil after a mistake in the settings.
func (s *setup) openWebhook(r routeChoice) connector.Sink {
	sink, err := r.newWebhook()
	if err != nil {
		s.reader.Note(err)
		return nil
	}
	s.closeLater(sink)
	return sink
}

// noteWebhookMistakes is for a route that has other mistakes. Among them is any file that cannot be read.
func (s *setup) noteWebhookMistakes(r routeChoice) {
	_, err := r.newWebhook()
	if _, isNew := errors.AsType[*webhook.SettingError](err); isNew {
		s.reader.Note(err)
	}
}

func (r routeChoice) newWebhook() (*webhook.Sink, error) {
	cfg := *r.config.Webhook
	cfg.SettingPrefix = r.settingPrefix()
	return webhook.New(cfg)
}

// openKeeper returns a place for a route's checkpoint in the broker of its feed.
func (s *setup) openKeeper(from sinkChoice, in Instance) (brokerKeeper, error) {
	in.brokerPrefix = from.section.prefix + "_"
	keeper, err := from.kind.feed.newKeeper(from.section.values, in)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, keeper.Close)
	return keeper, nil
}
