package iggytest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// An Option is one setting of a stream, topic or user.
type Option struct {
	// Value is as the server stores it: an expiry of 7 days is "604800000000", and a size of 1 GiB is "1073741824".
	Name, Value string
	// Kind is the value's type, such as uint64. It is string by default, and ignored for an option that Iggy knows.
	Kind string
	// Derived marks a value that the server chose: explicit is false.
	Derived bool
}

// A knownOption is a row of Iggy's catalog.
type knownOption struct {
	of           group
	kind         string
	defaultValue string
	// choices are the values that a string can have.
	choices []string
}

const noLimit = "18446744073709551615"

var catalog = map[string]knownOption{
	"encryption_key_source":             {streams, "string", "none", []string{"none", "server", "stream", "generated"}},
	"compression_algorithm":             {topics, "string", "none", []string{"none", "gzip"}},
	"consumer_offset_durability":        {topics, "string", "replicated", []string{"replicated", "persisted"}},
	"durability":                        {topics, "string", "replicated", []string{"replicated", "persisted"}},
	"max_topic_size":                    {topics, "uint64", noLimit, nil},
	"message_expiry":                    {topics, "uint64", noLimit, nil},
	"messages_required_to_save":         {topics, "uint32", "1024", nil},
	"partition_resize_policy":           {topics, "string", "mutable", []string{"mutable", "fixed"}},
	"preallocate_segments":              {topics, "bool", "false", nil},
	"replication_factor":                {topics, "uint32", "", nil}, // the number of nodes
	"segment_size":                      {topics, "uint64", "1073741824", nil},
	"size_of_messages_required_to_save": {topics, "uint64", "1048576", nil},
}

// stores reports whether a real server could hold the value, and says what it holds.
func (k knownOption) stores(value string) (ok bool, what string) {
	switch k.kind {
	case "uint64":
		return isNumber(value, 64), "a uint64 in digits (a duration in microseconds, a size in bytes)"
	case "uint32":
		return isNumber(value, 32), "a uint32 in digits"
	case "bool":
		return value == "true" || value == "false", "true or false"
	}
	return slices.Contains(k.choices, value), "one of " + strings.Join(k.choices, ", ")
}

func isNumber(text string, bits int) bool {
	n, err := strconv.ParseUint(text, 10, bits)
	return err == nil && strconv.FormatUint(n, 10) == text
}

// options are all those of an entity. They are never changed in place, so entities share them.
type options struct {
	list    []Option
	encoded string // the members of a JSON object
	// unreadable hides them from records and items.
	unreadable bool
}

var noOptions options

func encodeOptions(all ...Option) options {
	fields := make([]string, len(all))
	for i, o := range all {
		fields[i] = fmt.Sprintf(`%s:{"value":%s,"kind":%s,"explicit":%t}`, quote(o.Name), quote(o.Value), quote(cmp.Or(o.Kind, "string")), !o.Derived)
	}
	slices.Sort(fields)
	return options{list: slices.Clone(all), encoded: strings.Join(fields, ",")}
}

func (o options) fields() string {
	if o.unreadable {
		return `"options":null,"options_unreadable":true`
	}
	return `"options":{` + o.encoded + "}"
}

// with lays other options over these. It panics at a value that Iggy would not store.
func (o options) with(others ...Option) options {
	all := slices.Clone(o.list)
	for _, other := range others {
		if known, isKnown := catalog[other.Name]; isKnown {
			if ok, what := known.stores(other.Value); !ok {
				panic(fmt.Sprintf("iggytest: no Iggy stores %q as %s, which is %s", other.Value, other.Name, what))
			}
			other.Kind = known.kind
		}
		all = slices.DeleteFunc(all, func(old Option) bool { return old.Name == other.Name })
		all = append(all, other)
	}
	return encodeOptions(all...)
}

// defaults are the options of a stream and of a topic for which nobody chose any.
type defaults struct {
	stream, topic options
	// bare is [Options.BareOptions].
	bare bool
}

func newDefaults(opts Options) defaults {
	if opts.BareOptions {
		return defaults{bare: true}
	}
	lists := map[group][]Option{}
	for name, known := range catalog {
		option := Option{Name: name, Value: known.defaultValue, Kind: known.kind, Derived: true}
		if name == "replication_factor" {
			option.Value = strconv.Itoa(cmp.Or(opts.Nodes, 1))
		}
		lists[known.of] = append(lists[known.of], option)
	}
	return defaults{stream: encodeOptions(lists[streams]...), topic: encodeOptions(lists[topics]...)}
}

func (d defaults) forStream(chosen []Option) options {
	if d.bare {
		return encodeOptions(chosen...)
	}
	return d.stream.with(chosen...)
}

func (d defaults) forTopic(chosen []Option) options {
	if d.bare {
		return encodeOptions(chosen...)
	}
	return d.topic.with(chosen...)
}
