package settings

import (
	"cmp"
	"net/url"
	"os"
	"strings"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
)

func (p *parser) pipeline(env *environment) connector.Config {
	host, _ := os.Hostname() // the pipeline has a name for a host without one
	p.refuseMonths(env.RebuildInterval)
	cfg := connector.Config{
		Source:            p.source(env.Source),
		Groups:            p.groups(env.Groups),
		StopOnUnknown:     p.choice(env.UnknownRecords, "forward", "stop") == "stop",
		StopOnReset:       p.choice(env.OnReset, "rebuild", "stop") == "stop",
		PollInterval:      p.duration(env.PollInterval, time.Millisecond),
		HeartbeatInterval: p.interval(env.HeartbeatInterval),
		RebuildInterval:   p.interval(env.RebuildInterval),
		Lease:             p.duration(env.Lease, 100*time.Millisecond),
		Instance:          cmp.Or(env.Instance.text(), host),
	}
	cfg.From, cfg.After = p.start(env.Start)
	cfg.Since, cfg.Until = p.bounds(env, cfg.From)
	return cfg
}

func (p *parser) source(v variable) string {
	u, err := url.Parse(v.text())
	if err != nil || u.User != nil || strings.ContainsAny(v.text(), " \"<>\\") {
		p.fail(v, "%s is not a URI reference without credentials, such as /iggy/production", mention(v.text()))
	}
	return v.text()
}

func (p *parser) groups(v variable) (set iggy.Groups) {
	for _, name := range v.list() {
		groups, err := iggy.ParseGroups(strings.ReplaceAll(name, "-", "_"))
		if err != nil {
			p.fail(v, "%s is not a group: use %s, resource, activity or all", mention(name), strings.Join(iggy.Known.Names(), ", "))
		}
		set |= groups
	}
	return cmp.Or(set, iggy.All)
}

func (p *parser) start(v variable) (iggy.From, iggy.Cursor) {
	if from := iggy.From(v.word()); from == iggy.Current || from == iggy.Earliest || from == iggy.Latest {
		return from, ""
	}
	cursor, err := iggy.ParseCursor(v.text())
	if err != nil {
		p.fail(v, "%s is not current, earliest, latest or a cursor (%v)", mention(v.text()), err)
	}
	return "", cursor
}

func (p *parser) bounds(env *environment, from iggy.From) (since, until time.Time) {
	since, until = p.moment(env.Since), p.moment(env.Until)
	for _, bound := range []variable{env.Since, env.Until} {
		if bound.text() != "" && (from == iggy.Current || from == iggy.Latest) {
			p.fail(bound, "it needs %s to be earliest or a cursor, not %s", env.Start.name, from)
		}
	}
	switch {
	case until.IsZero():
	case since.After(until):
		p.fail(env.Since, "it is later than %s", env.Until.name)
	case !strings.Contains(env.Until.text(), ":"):
		p.warn("%s is a date, so it means the start of that day: %s", env.Until.name, until.Format(time.RFC3339))
	}
	return since, until
}
