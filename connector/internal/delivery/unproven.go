package delivery

import (
	"time"

	"iggybridge/checkpoint"
	"iggybridge/checkpoint/progress"
	"iggybridge/connector"
)

// longestUnprovenLease bounds the wait for a holder whose checkpoint anybody may have
// written. A living one, such as a bridge that does not sign yet, renews far sooner.
const longestUnprovenLease = 3 * longestRenewal

// distrust turns a grant into a loss. It is for a checkpoint whose signature does not hold.
//
// A feed then goes on as if it had no checkpoint. A route keeps its place: it signs
// no event, its consumers are told of a gap, and a new start would skip up to the present.
func (h *Holder) distrust(grant connector.Grant) connector.Grant {
	h.cfg.Logger.Warn("the checkpoint is not signed by a trusted key, so consumers are told of a gap. That is expected once, when signing is turned on. " +
		"Otherwise somebody else wrote it, or BRIDGE_TRUSTED_KEYS_FILE lacks the key of the bridge that did")
	grant.Lost = true
	grant.Checkpoint.Lease = checkpoint.Lease{}
	if !h.cfg.Route {
		grant.Checkpoint = checkpoint.Checkpoint{}
	}
	return grant
}

// withoutUnprovenPlace keeps a forged cursor from deciding which of Iggy's log a standby keeps.
func withoutUnprovenPlace(found checkpoint.Checkpoint) checkpoint.Checkpoint {
	if found.Unproven {
		found.Position = progress.Position{LogID: found.Position.LogID}
	}
	return found
}

// leaseDuration returns how long the holder that found names may be silent.
func leaseDuration(found checkpoint.Checkpoint) time.Duration {
	if found.Unproven {
		return min(found.Lease.Duration, longestUnprovenLease)
	}
	return found.Lease.Duration
}
