package wire

import (
	"context"
	"errors"
	"fmt"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/addpartitionstotxn"
	"github.com/segmentio/kafka-go/protocol/endtxn"
	"github.com/segmentio/kafka-go/protocol/findcoordinator"
	"github.com/segmentio/kafka-go/protocol/initproducerid"
)

// TransactionTimeout is when Kafka aborts the transaction of a producer that died and has no successor.
const TransactionTimeout = 20 * time.Second

// errNotAttempted is Kafka's OPERATION_NOT_ATTEMPTED, which kafka-go misnames.
const errNotAttempted = kafkago.BrokerAuthorizationFailed

// A Producer is the identity under which batches are written.
type Producer struct {
	transactionalID string
	id              int64
	epoch           int16
}

// Anonymous is the producer of batches outside transactions.
var Anonymous = Producer{id: -1, epoch: -1}

// Wrote reports whether r is from p, or from an earlier holder of its transactional id with the same number.
func (p Producer) Wrote(r Record) bool { return r.producer == p.id }

// A Coordinator is the broker that runs the transactions of one transactional id.
type Coordinator struct {
	conn     connection
	producer Producer
	began    time.Time // of the open transaction, or the last
}

// NewCoordinator does not connect.
func NewCoordinator(cfg *Config, transactionalID string) *Coordinator {
	producer := Anonymous
	producer.transactionalID = transactionalID
	return &Coordinator{conn: connection{cfg: cfg}, producer: producer}
}

// Close hangs up. It leaves an open transaction open.
func (c *Coordinator) Close() { c.conn.close() }

// Producer returns the identity that [Coordinator.Fence] was granted.
func (c *Coordinator) Producer() Producer { return c.producer }

// Locate asks the cluster which broker is the coordinator.
func (c *Coordinator) Locate(ctx context.Context, via *Cluster) error {
	const (
		doing          = "find the transaction coordinator"
		transactionKey = 1
	)
	if err := via.conn.require(transactionRequests...); err != nil {
		return err
	}
	request := &findcoordinator.Request{Key: c.producer.transactionalID, KeyType: transactionKey}
	found, err := call[*findcoordinator.Response](ctx, via.conn, request)
	if err != nil {
		return c.Diagnose(doing, err)
	}
	if err := errorOf(found.ErrorCode); err != nil {
		return c.Diagnose(doing, err)
	}
	c.conn.moveTo(via.advertised(found.Host, found.Port))
	return nil
}

// Fence locates the coordinator, takes the transactional id from whoever has it, and aborts
// their open transaction. Follow it with [Partition.ResetSequence] wherever batches were sent before.
func (c *Coordinator) Fence(ctx context.Context, via *Cluster) error {
	const doing = "become the producer"
	c.began = time.Now()
	if err := c.Locate(ctx, via); err != nil {
		return err
	}
	granted, err := call[*initproducerid.Response](ctx, &c.conn, &initproducerid.Request{
		TransactionalID:      c.producer.transactionalID,
		TransactionTimeoutMs: int32(TransactionTimeout.Milliseconds()),
		ProducerID:           Anonymous.id,
		ProducerEpoch:        Anonymous.epoch,
	})
	if err != nil {
		return c.Diagnose(doing, err)
	}
	c.producer.id = granted.ProducerID
	c.producer.epoch = granted.ProducerEpoch
	return c.Diagnose(doing, errorOf(granted.ErrorCode))
}

// Probe tries the permission to use the transactional id, without taking it.
// It comes after [Coordinator.Locate], in place of Fence.
func (c *Coordinator) Probe(ctx context.Context) error {
	// The coordinator checks the ACL before it finds that no producer has this number.
	err := c.endOnce(ctx, aborted)
	_, answered := errors.AsType[kafkago.Error](err)
	if answered && !HasCode(err, kafkago.TransactionalIDAuthorizationFailed) {
		return nil
	}
	return c.Diagnose("try a transaction", err)
}

// Begin opens a transaction over the partitions.
func (c *Coordinator) Begin(ctx context.Context, partitions ...*Partition) error {
	request := &addpartitionstotxn.Request{
		TransactionalID: c.producer.transactionalID,
		ProducerID:      c.producer.id,
		ProducerEpoch:   c.producer.epoch,
	}
	for _, p := range partitions {
		request.Topics = append(request.Topics, addpartitionstotxn.RequestTopic{Name: p.topic, Partitions: []int32{0}})
	}
	c.began = time.Now()
	err := Retry(ctx, RetryLimit, isBusy, func() error { return c.beginOnce(ctx, request) })
	return c.Diagnose("begin a transaction", err)
}

func (c *Coordinator) beginOnce(ctx context.Context, request *addpartitionstotxn.Request) error {
	answer, err := call[*addpartitionstotxn.Response](ctx, &c.conn, request)
	if err != nil {
		return err
	}
	// Where one partition fails, the others say only that they were not attempted.
	var failure error
	for _, topic := range answer.Results {
		for _, partition := range topic.Results {
			if partition.ErrorCode == 0 {
				continue
			}
			failure = c.conn.cfg.topicError(Write, topic.Name, errorOf(partition.ErrorCode))
			if !HasCode(failure, errNotAttempted) {
				return failure
			}
		}
	}
	return failure
}

// An ending is what becomes of a transaction.
type ending int

const (
	aborted ending = iota
	committed
)

// Commit ends the open transaction, and makes its records visible.
func (c *Coordinator) Commit(ctx context.Context) error { return c.end(ctx, committed) }

// Abort ends the open transaction, and leaves its records hidden.
func (c *Coordinator) Abort(ctx context.Context) error { return c.end(ctx, aborted) }

func (c *Coordinator) end(ctx context.Context, how ending) error {
	err := Retry(ctx, RetryLimit, isBusy, func() error { return c.endOnce(ctx, how) })
	return c.Diagnose("end a transaction", err)
}

func (c *Coordinator) endOnce(ctx context.Context, how ending) error {
	answer, err := call[*endtxn.Response](ctx, &c.conn, &endtxn.Request{
		TransactionalID: c.producer.transactionalID,
		ProducerID:      c.producer.id,
		ProducerEpoch:   c.producer.epoch,
		Committed:       how == committed,
	})
	if err != nil {
		return err
	}
	return errorOf(answer.ErrorCode)
}

// Diagnose finds what an error means within a transaction, such as [Fenced]. The methods
// above do so themselves: it is for the errors of batches. It returns nil for nil.
func (c *Coordinator) Diagnose(doing string, err error) error {
	if err == nil {
		return nil
	}
	because := func(cause Cause, text string) error {
		return c.conn.cfg.explain(&Error{Cause: cause, Text: text, Err: err})
	}
	// Kafka gives the same answers to a producer that was replaced and to one that was too slow.
	deposed := HasCode(err, kafkago.ProducerFenced, kafkago.InvalidProducerEpoch, kafkago.InvalidTransactionState)
	timedOut := time.Since(c.began) >= TransactionTimeout
	switch {
	case deposed && timedOut:
		return fmt.Errorf("the transaction took more than %v, so Kafka aborted it: %w", TransactionTimeout, err)
	case deposed:
		return because(Fenced, err.Error())
	case HasCode(err, kafkago.TransactionalIDAuthorizationFailed):
		return because(TransactionalIDDenied, "missing permission: grant Write on the transactional id "+c.producer.transactionalID)
	case HasCode(err, kafkago.InvalidTransactionTimeout):
		return because(TimeoutNotAllowed, err.Error())
	// kafka-go's names and texts for the next three codes speak of consumer groups.
	case HasCode(err, kafkago.GroupCoordinatorNotAvailable):
		return because(NoTransactionLog, doing+": Kafka's transaction log is not available")
	case HasCode(err, kafkago.NotCoordinatorForGroup, kafkago.GroupLoadInProgress):
		return because(CoordinatorMoving, doing+": Kafka's transaction coordinator is starting, or moving to another broker")
	}
	return fmt.Errorf("%s: %w", doing, err)
}
