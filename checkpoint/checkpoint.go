// Package checkpoint defines what a bridge saves in order to carry on after a
// crash, and a file store for it.
package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"iggybridge/internal/progress"
)

// version is the format that Encode writes. Decode must keep reading every earlier one.
const version = 1

// ErrUnreadable is wrapped by the error for a checkpoint that is damaged or of a newer format.
var ErrUnreadable = errors.New("unreadable checkpoint")

// A Checkpoint is everything that one sink needs in order to carry on.
// The zero value means that there is none.
type Checkpoint struct {
	// Source is the source of the events, which ties a destination to one Iggy cluster.
	Source string `json:"source"`
	// Progress is the pipeline's own: a destination only stores it.
	progress.Progress
	Lease   Lease   `json:"lease"`
	Receipt Receipt `json:"receipt,omitzero"`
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

type stored struct {
	Version int `json:"version"`
	Checkpoint
}

// Encode returns c as JSON, with its format version.
func (c Checkpoint) Encode() []byte {
	data, _ := json.Marshal(stored{version, c}) // none of its types can fail
	return data
}

// Decode reads what Encode wrote. Its error wraps [ErrUnreadable].
func Decode(data []byte) (Checkpoint, error) {
	var format struct {
		Version int `json:"version"`
	}
	var s stored
	err := json.Unmarshal(data, &format)
	if format.Version > version {
		return Checkpoint{}, fmt.Errorf("%w: its format version %d is newer than this bridge's %d: run the newer bridge", ErrUnreadable, format.Version, version)
	}
	if err == nil {
		// Within one version, an unknown field is a known one whose name was damaged.
		strict := json.NewDecoder(bytes.NewReader(data))
		strict.DisallowUnknownFields()
		err = strict.Decode(&s)
	}
	if err == nil {
		err = s.validate()
	}
	if err != nil {
		return Checkpoint{}, fmt.Errorf("%w: it is damaged (%w): restore it, or delete it to start again with a rebuild", ErrUnreadable, err)
	}
	return s.Checkpoint, nil
}

func (s stored) validate() error {
	if s.Version < 1 || s.Source == "" || s.Lease.Revision == 0 {
		return errors.New("its version, source or revision is missing")
	}
	return progress.Validate(s.Progress)
}
