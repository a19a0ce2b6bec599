package console

import (
	"maps"
	"net/url"
	"strings"
	"time"

	"iggybridge/connector/entity"
	"iggybridge/internal/history"
)

// An address is a page and its query, which together say all that it shows.
// It is relative to /ui/. Its methods return changed copies.
type address struct {
	page  string
	query url.Values
}

// homePage is the overview, as a relative link.
const homePage = "./"

func (a address) clone() address {
	query := url.Values{}
	maps.Copy(query, a.query)
	return address{page: a.page, query: query}
}

// with sets a key, or removes it if the value is empty.
func (a address) with(key, value string) address {
	if value == "" {
		return a.without(key)
	}
	changed := a.clone()
	changed.query.Set(key, value)
	return changed
}

func (a address) withTime(key string, t time.Time) address {
	return a.with(key, history.FormatTime(t))
}

// withNames sets the keys by which the page "browse" finds an entity.
func (a address) withNames(names entity.Names) address {
	return a.with("stream", names.Stream).
		with("topic", names.Topic).
		with("consumer_group", names.ConsumerGroup).
		with("user", names.User)
}

func (a address) without(keys ...string) address {
	changed := a.clone()
	for _, key := range keys {
		changed.query.Del(key)
	}
	return changed
}

// Get returns the value of a key. The templates use it too.
func (a address) Get(key string) string { return a.query.Get(key) }

// words returns the question that the address asks.
func (a address) words() history.Words { return wordsOf(a.query) }

// withFixedTimes returns an address that means the same times to anyone who opens it later.
func (a address) withFixedTimes(now time.Time) address {
	fixed := a.words().WithFixedTimes(now)
	return a.with("at", fixed.At).with("since", fixed.Since).with("until", fixed.Until)
}

// drifts reports whether the address would mean other times on another day, or in another zone.
func (a address) drifts(now time.Time) bool {
	const oddOffset = 7 * 60
	elsewhere := now.AddDate(1, 0, 1).In(time.FixedZone("", oddOffset))
	fixed := a.withFixedTimes(now).String()
	fixedElsewhere := a.withFixedTimes(elsewhere).withFixedTimes(now).String()
	return fixed != a.String() && fixed != fixedElsewhere
}

func (a address) getOr(key, fallback string) string {
	if value := a.Get(key); value != "" {
		return value
	}
	return fallback
}

func (a address) encodedQuery() string { return a.query.Encode() }

func (a address) String() string {
	query := a.encodedQuery()
	if query == "" {
		return a.page
	}
	return a.page + "?" + query
}

// queryKey returns the key that names an entity of some kind, such as "consumer_group".
func queryKey(noun string) string { return strings.ReplaceAll(noun, " ", "_") }

// A link is a text that may lead somewhere.
type link struct {
	Text, To string
	Current  bool
}
