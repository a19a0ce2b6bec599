package app

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // so that TZ works in an image that has no zones
)

func warnOfUnknownZone() {
	if zoneIsUnknown() {
		fmt.Fprintln(os.Stderr, "TZ names no known zone, so times are in UTC: give a name such as Europe/Berlin.")
	}
}

// zoneIsUnknown reports whether Go has fallen back to UTC, as it silently does for a typo or a POSIX rule such as JST-9.
func zoneIsUnknown() bool {
	name := strings.TrimPrefix(os.Getenv("TZ"), ":")
	meansUTC := slices.Contains([]string{"", "UTC", "UTC0"}, name)
	return !meansUTC && time.Local.String() == "UTC"
}
