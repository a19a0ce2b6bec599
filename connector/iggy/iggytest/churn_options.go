package iggytest

import "fmt"

func (m *model) newStreamOptions() options {
	if m.defaults.bare {
		return m.bareOptions()
	}
	opts := m.defaults.stream
	if m.oneIn(4) {
		opts = opts.with(
			Option{Name: "encryption_key_source", Value: "stream", Derived: true},
			Option{Name: "encryption_key_fingerprint", Value: fmt.Sprintf("%016x", m.rng.Uint64()), Derived: true},
		)
	}
	return m.sometimesUnreadable(opts)
}

func (m *model) newTopicOptions() options {
	if m.defaults.bare {
		return m.bareOptions()
	}
	opts := m.defaults.topic
	if m.oneIn(4) {
		opts = opts.with(oneOf(m.rng,
			Option{Name: "compression_algorithm", Value: "gzip"},
			Option{Name: "durability", Value: "persisted"},
			Option{Name: "segment_size", Value: "268435456"},
			newerOption,
		))
	}
	return m.updatedTopicOptions(opts)
}

func (m *model) newUserOptions() options {
	if m.defaults.bare {
		return m.bareOptions()
	}
	opts := noOptions
	if m.oneIn(4) {
		opts = opts.with(newerOption)
	}
	return m.sometimesUnreadable(opts)
}

// newerOption stands for what a newer server adds.
var newerOption = Option{Name: "tier", Value: "cold"}

// updatedTopicOptions may set or reset the only two options that Iggy can update.
func (m *model) updatedTopicOptions(opts options) options {
	if m.defaults.bare {
		return m.bareOptions()
	}
	name := oneOf(m.rng, "message_expiry", "max_topic_size")
	switch m.rng.IntN(4) {
	case 0:
		opts = opts.with(Option{Name: name, Value: fmt.Sprint(m.rng.Uint64())}) // mostly more than a float64 holds
	case 1:
		opts = opts.with(oneOf(m.rng,
			Option{Name: "message_expiry", Value: "604800000000"},
			Option{Name: "max_topic_size", Value: "10737418240"},
		))
	case 2:
		opts = opts.with(Option{Name: name, Value: noLimit, Derived: true})
	}
	return m.sometimesUnreadable(opts)
}

// keptOptions are those of a stream or a user after an update, which can change none of them.
func (m *model) keptOptions(opts options) options {
	if m.defaults.bare {
		return m.bareOptions()
	}
	return m.sometimesUnreadable(opts)
}

func (m *model) sometimesUnreadable(opts options) options {
	opts.unreadable = m.oneIn(8)
	return opts
}

// bareOptions serves every entity under [Options.BareOptions]. Recorded histories depend on each number that it draws.
func (m *model) bareOptions() options {
	switch m.rng.IntN(8) {
	case 0:
		return options{unreadable: true}
	case 1, 2:
		return encodeOptions(Option{Name: "message_expiry", Value: fmt.Sprint(m.rng.Uint64()), Kind: "uint64"})
	case 3, 4:
		return encodeOptions(Option{Name: "encryption_key_fingerprint", Value: fmt.Sprintf("%016x", m.rng.Uint64()), Derived: true})
	default:
		return noOptions
	}
}
