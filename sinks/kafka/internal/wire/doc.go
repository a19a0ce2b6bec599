// Package wire is a small Kafka client. It writes to partition 0 of a topic, in
// transactions or without, and reads it back.
//
// kafka-go encodes its requests. That library's own clients will not do: they write
// no transactions, renew no logins, and show aborted records to a read_committed consumer.
//
// # The parts
//
//   - A [Cluster] asks whichever broker answers: where topics are, and how they are set.
//   - A [Partition] talks to the leader of one topic. It sends a [Batch], and reads each [Record].
//   - A [Coordinator] fences earlier producers, and begins and ends transactions.
//   - A [Controller] creates topics.
//   - A [Pool] lends partitions to readers.
//
// Each connects on demand, and drops its connection after a failure. Only a
// Pool is safe for concurrent use.
//
// # A transaction
//
// Call [Partition.Locate] for each topic and [Coordinator.Fence] once. Then, for
// every transaction: [Coordinator.Begin], [Partition.NewBatch] and [Batch.Send],
// and [Coordinator.Commit].
//
// # Errors
//
// An error that Kafka answered holds its code, which [HasCode] finds. A failure
// whose cause the client recognises is an [Error]. It says what happened, and
// [Config.Explain] lets the caller add what its user should do.
package wire
