// Package seal signs the checkpoints that sinks keep in a broker, and checks them.
package seal

import (
	"errors"

	"iggybridge/checkpoint"
	"iggybridge/connector/signature"
)

// Header names the header of a checkpoint's message that has its signature.
const Header = "Iggybridge-Signature"

// Open decodes a checkpoint that was found in a place. If there are keys and its signature does not
// hold, it is marked as unproven, and is no error even if it is damaged.
// One of a newer version stays an error, since a bridge may hold its lease.
func Open(keys *signature.Keyring, place string, body []byte, header string) (checkpoint.Checkpoint, error) {
	found, err := checkpoint.Decode(body)
	trusted := keys == nil || keys.CheckCheckpoint(place, body, header) == nil
	mayHaveUnseenHolder := errors.Is(err, checkpoint.ErrNewer)
	if trusted || mayHaveUnseenHolder {
		return found, err
	}
	found.Unproven = true
	return found, nil
}
