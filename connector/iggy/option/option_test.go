package option_test

import (
	"math"
	"strconv"
	"testing"

	"iggybridge/connector/iggy/option"
)

func TestAValueIsWordedInItsUnitOrShownAsItCame(t *testing.T) {
	const largest = "18446744073709551615"
	for _, c := range []struct{ name, value, want string }{
		{"message_expiry", largest, "never"},
		{"message_expiry", "604800000000", "7 days"},
		{"message_expiry", "5400000000", "1 hour 30 minutes"},
		{"message_expiry", "86401002001", "1 day 1 second 2 milliseconds 1 microsecond"},
		{"message_expiry", "0", "0 seconds"},
		{"max_topic_size", largest, "unlimited"},
		{"max_topic_size", "1073741824", "1 GiB"},
		{"max_topic_size", "1610612736", "1536 MiB"},
		{"max_topic_size", "10000000000", "10 GB"},
		{"max_topic_size", "1073741825", "1073741825 bytes"},
		{"max_topic_size", "0", "0 bytes"},
		{"segment_size", largest, largest + " bytes"},
		{"size_of_messages_required_to_save", "1048576", "1 MiB"},
		{"messages_required_to_save", "1024", "1024"},
		{"durability", "replicated", "replicated"},

		{"newer", "604800000000", "604800000000"},
		{"newer", "a\nb\x1b", `"a\nb\x1b"`},
		{"message_expiry", "7d", "7d"},
		{"message_expiry", "7 days", `"7 days"`},
		{"message_expiry", "never", `"never"`},
		{"message_expiry", "07", "07"},
		{"message_expiry", "-1", `"-1"`},
		{"message_expiry", "", `""`},
		{"max_topic_size", "unlimited", `"unlimited"`},
		{"max_topic_size", "18446744073709551616", "18446744073709551616"},
	} {
		if got := option.Word(c.name, c.value); got != c.want {
			t.Errorf("%s of %q reads %s, want %s", c.name, c.value, got, c.want)
		}
	}
}

func TestNoTwoNumbersReadTheSame(t *testing.T) {
	for _, name := range []string{"message_expiry", "max_topic_size", "segment_size"} {
		seen := map[string]uint64{}
		for _, round := range []uint64{0, 1e6, 1 << 20, 1e9, 1 << 30, 86400e6, 1 << 53, math.MaxInt64} {
			for n := round - 2000; n != round+2000; n++ { // around 0 it wraps, to take in the largest numbers
				word := option.Word(name, strconv.FormatUint(n, 10))
				if other, taken := seen[word]; taken {
					t.Fatalf("%s: %d and %d both read %s", name, other, n, word)
				}
				seen[word] = n
			}
		}
	}
}
