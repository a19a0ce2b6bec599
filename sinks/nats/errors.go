package nats

import (
	"errors"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Error codes of the JetStream API that the client has no name for.
const (
	codeAccountFull      jetstream.ErrorCode = 10002
	codeNoPeers          jetstream.ErrorCode = 10005
	codeNoQuorum         jetstream.ErrorCode = 10008
	codeServerFull       jetstream.ErrorCode = 10023
	codeTooManyStreams   jetstream.ErrorCode = 10027
	codeNoRoom           jetstream.ErrorCode = 10047
	codeInvalidConfig    jetstream.ErrorCode = 10052
	codeOverlap          jetstream.ErrorCode = 10065
	codeNotClustered     jetstream.ErrorCode = 10074
	codeStoreFailed      jetstream.ErrorCode = 10077
	codeMaxBytesRequired jetstream.ErrorCode = 10113
	codeNoTier           jetstream.ErrorCode = 10120
	codeMaxBytesTooHigh  jetstream.ErrorCode = 10122
	codeSubjectBusy      jetstream.ErrorCode = 10164
	codeBatchHeader      jetstream.ErrorCode = 10177
	codeBatchTooLarge    jetstream.ErrorCode = 10199
	codeBatchDuplicate   jetstream.ErrorCode = 10201
)

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, api.ErrorCode)
}

func lacksJetStream(err error) bool {
	return errors.Is(err, nats.ErrNoResponders) ||
		hasCode(err, jetstream.JSErrCodeJetStreamNotEnabled, jetstream.JSErrCodeJetStreamNotEnabledForAccount)
}

var errNoLeader = errors.New("it has no leader")

// mayBeCutOff reports whether another server might do better, since this one may have lost touch with its cluster.
func mayBeCutOff(err error) bool {
	return errors.Is(err, errSilent) || errors.Is(err, errNoLeader) || lacksJetStream(err) || hasCode(err, codeNoQuorum, codeSubjectBusy)
}

func isFailedLogin(err error) bool {
	failures := []error{nats.ErrAuthorization, nats.ErrAuthExpired, nats.ErrAuthRevoked, nats.ErrAccountAuthExpired, nats.ErrNkeysNotSupported}
	return slices.ContainsFunc(failures, func(failure error) bool { return errors.Is(err, failure) })
}

const statusBadRequest = 400

func isBadRequest(err error) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && api.Code == statusBadRequest
}

// A phrase is all that tells a failure apart, where the client or the server gives it no type or code.
type phrase string

const (
	saysSubscription   phrase = "for Subscription"
	saysTLSAlert       phrase = "remote error: tls:"
	saysHungUpAfterTLS phrase = "closed by remote after TLS handshake"
	saysNoWebSocket    phrase = "invalid websocket connection"
	saysNotHTTP        phrase = "malformed HTTP"
	saysLimitExceeded  phrase = "exceeded"
	saysPullIsFull     phrase = "Exceeds MaxBytes"
)

func (p phrase) in(text string) bool { return strings.Contains(text, string(p)) }
