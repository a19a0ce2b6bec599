package wire

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	kafkago "github.com/segmentio/kafka-go"
)

// An Error is a failure whose cause the client has recognised.
type Error struct {
	Cause Cause
	// Text says what happened.
	Text string
	// Err is the failure behind it, if there is one.
	Err error
	// Broker and AdvertisedBy are addresses, and are set only for [UnusableAddress].
	Broker, AdvertisedBy string
}

func (e *Error) Error() string { return e.Text }
func (e *Error) Unwrap() error { return e.Err }

// A Cause is the reason for an [Error].
type Cause int

// The causes, from reaching a broker to running a transaction.
const (
	UnusableAddress    Cause = iota + 1 // an address that another broker named cannot be used
	GreetingFailed                      // the first request got a hang-up, or nonsense
	NotTLS                              // the port does not speak TLS
	WrongServerName                     // the broker's certificate is for another name
	CertificateExpired                  // the broker's certificate is not valid at this time
	UntrustedBroker                     // the broker's certificate is from an unknown authority
	UntrustedClient                     // the broker rejects the client's certificate
	HandshakeFailed                     // the broker wants a certificate or another cipher, and does not say which
	OldTLS                              // the two sides share no version of TLS

	LoginNotOffered  // the port takes no login
	WrongMechanism   // the port demands a mechanism that the client is not using
	WrongCredentials // the password or token is rejected, or cannot be sent

	NoTransactions    // the broker lacks a request that transactions need
	NoCommonVersion   // the two sides share no version of some other request
	NoZstd            // the broker is too old for that compression
	UnsupportedFormat // a topic does not take or return batches in this form

	MissingTopic   // a reader found no such topic
	TopicDenied    // the ACLs deny an operation on a topic
	TooFewReplicas // too few replicas are in sync to take a write
	OffsetGone     // the topic does not hold the offset that was asked for

	Fenced                // another producer has taken the transactional id
	TransactionalIDDenied // the ACLs deny its use
	TimeoutNotAllowed     // the brokers' limit is below [TransactionTimeout]
	NoTransactionLog      // Kafka's own topic for transactions is not available
	CoordinatorMoving     // the coordinator is starting, or moving to another broker
)

var errMalformed = errors.New("malformed answer from Kafka")

// errorOf turns an answer's error code into an error.
func errorOf(code int16) error {
	if code == 0 {
		return nil
	}
	return kafkago.Error(code)
}

// HasCode reports whether Kafka answered with one of these codes.
func HasCode(err error, codes ...kafkago.Error) bool {
	code, ok := errors.AsType[kafkago.Error](err)
	return ok && slices.Contains(codes, code)
}

// IsMissing reports whether a topic does not exist.
func IsMissing(err error) bool { return HasCode(err, kafkago.UnknownTopicOrPartition) }

// IsUnsettled reports whether the cluster is electing a leader, or spreading the
// news of a topic. A missing topic counts too, since it may just have been created.
func IsUnsettled(err error) bool {
	code, answered := errors.AsType[kafkago.Error](err)
	temporary := answered && code.Temporary()
	return temporary || isBusy(err) || HasCode(err, kafkago.OffsetNotAvailable)
}

// isBusy reports whether the coordinator is still ending the last transaction.
func isBusy(err error) bool { return HasCode(err, kafkago.ConcurrentTransactions) }

// An Operation is something done to a topic, named as in an ACL.
type Operation string

// The operations that [Partition.Permit] can tell of in advance.
const (
	Read  Operation = "Read"
	Write Operation = "Write"
)

const (
	create          Operation = "Create"
	describe        Operation = "Describe"
	describeConfigs Operation = "DescribeConfigs"
)

// topicError adds the operation and the topic to an error, which may be nil.
func (c *Config) topicError(operation Operation, topic string, err error) error {
	if err == nil {
		return nil
	}
	verb := strings.ToLower(string(operation))
	switch {
	case HasCode(err, kafkago.TopicAuthorizationFailed):
		text := fmt.Sprintf("missing permission: grant %s on topic %s", operation, topic)
		return c.explain(&Error{Cause: TopicDenied, Text: text, Err: err})
	case HasCode(err, kafkago.NotEnoughReplicas, kafkago.NotEnoughReplicasAfterAppend):
		text := fmt.Sprintf("topic %s, or Kafka's transaction log, has fewer replicas in sync than its min.insync.replicas", topic)
		return c.explain(&Error{Cause: TooFewReplicas, Text: text, Err: err})
	case HasCode(err, kafkago.UnsupportedCompressionType, kafkago.UnsupportedForMessageFormat):
		text := fmt.Sprintf("the broker cannot %s topic %s in this format", verb, topic)
		return c.explain(&Error{Cause: UnsupportedFormat, Text: text, Err: err})
	}
	return fmt.Errorf("%s topic %s: %w", verb, topic, err)
}
