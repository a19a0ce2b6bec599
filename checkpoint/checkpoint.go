// Package checkpoint defines what a bridge saves in order to carry on after a
// crash, and a file store for it.
package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"iggybridge/checkpoint/progress"
)

// The formats that Encode writes. Decode must keep reading every earlier one.
const (
	feedVersion = 1
	// routeVersion is higher, so that a bridge which knows no routes refuses it.
	routeVersion = 2
)

// ErrUnreadable is wrapped by the error for a checkpoint that is damaged or of a newer format.
var ErrUnreadable = errors.New("unreadable checkpoint")

// ErrNewer is wrapped too if the checkpoint is not damaged, but of a newer format.
var ErrNewer = errors.New("run the newer bridge")

// A Checkpoint is everything that one sink or route needs in order to carry on.
// The zero value means that there is none.
type Checkpoint struct {
	// Source is the source of the events, which ties a destination to one Iggy cluster.
	Source string `json:"source"`
	// Progress is the pipeline's own: a destination only stores it.
	progress.Progress
	Lease   Lease   `json:"lease"`
	Receipt Receipt `json:"receipt,omitzero"`
	// Unproven is set by a destination that signs its checkpoints, on one whose signature does not hold. It is not stored.
	Unproven bool `json:"-"`
}

// A Lease names the bridge that writes to a destination. It only says whom to
// wait for: what keeps a deposed bridge out is the broker's fence.
type Lease struct {
	// Holder is empty after a clean stop.
	Holder string `json:"holder,omitempty"`
	// Duration is how long a standby must see no change before it takes over.
	Duration time.Duration `json:"duration_ns,omitempty"`
	// Revision grows with every commit.
	Revision uint64 `json:"revision"`
}

// A Receipt identifies the last message that a broker stored, so that a
// destination which was recreated or rolled back under the checkpoint is noticed.
type Receipt struct {
	// End is the offset or sequence after that message. It is zero if there is none.
	End int64  `json:"end"`
	CRC uint32 `json:"crc"`
}

// Exists reports whether c is a checkpoint rather than the lack of one.
func (c Checkpoint) Exists() bool { return c.Source != "" }

type storedFeed struct {
	Version int `json:"version"`
	Checkpoint
}

type storedRoute struct {
	Version int            `json:"version"`
	Source  string         `json:"source"`
	Route   progress.Route `json:"route"`
	Feed    progress.Feed  `json:"feed"`
	Lease   Lease          `json:"lease"`
	Receipt Receipt        `json:"receipt,omitzero"`
}

// Encode returns c as JSON, with its format version.
func (c Checkpoint) Encode() (data []byte) {
	if c.Route.Exists() {
		data, _ = json.Marshal(storedRoute{routeVersion, c.Source, c.Route, c.Feed, c.Lease, c.Receipt})
	} else {
		data, _ = json.Marshal(storedFeed{feedVersion, c})
	}
	return data // none of their types can fail
}

// Decode reads what Encode wrote. Its error wraps [ErrUnreadable].
func Decode(data []byte) (Checkpoint, error) {
	var format struct {
		Version int             `json:"version"`
		Route   json.RawMessage `json:"route"`
	}
	err := json.Unmarshal(data, &format)
	version, decode := feedVersion, decodeFeed
	if format.Route != nil {
		version, decode = routeVersion, decodeRoute
	}
	if format.Version > version {
		return Checkpoint{}, fmt.Errorf("%w: its format version %d is newer than this bridge's %d: %w", ErrUnreadable, format.Version, version, ErrNewer)
	}
	if err != nil {
		return Checkpoint{}, damaged(err)
	}
	c, err := decode(data)
	if err != nil {
		return Checkpoint{}, damaged(err)
	}
	if format.Version != version || c.Source == "" || c.Lease.Revision == 0 {
		return Checkpoint{}, damaged(errors.New("its version, source or revision is missing"))
	}
	if err := progress.Validate(c.Progress); err != nil {
		return Checkpoint{}, damaged(err)
	}
	return c, nil
}

func damaged(cause error) error {
	return fmt.Errorf("%w: it is damaged (%w): restore it, or delete it with iggybridge checkpoint reset, to go on with a rebuild", ErrUnreadable, cause)
}

func decodeFeed(data []byte) (Checkpoint, error) {
	s, err := decodeStrictly[storedFeed](data)
	return s.Checkpoint, err
}

func decodeRoute(data []byte) (Checkpoint, error) {
	s, err := decodeStrictly[storedRoute](data)
	return Checkpoint{Source: s.Source, Progress: progress.Progress{Feed: s.Feed, Route: s.Route}, Lease: s.Lease, Receipt: s.Receipt}, err
}

// decodeStrictly takes an unknown field, within one version, for a known one whose name was damaged.
func decodeStrictly[T storedFeed | storedRoute](data []byte) (s T, err error) {
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	err = strict.Decode(&s)
	return s, err
}
