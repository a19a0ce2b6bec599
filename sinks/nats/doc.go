// Package nats publishes to NATS JetStream: [Events] the feed to a stream, and
// [State] the current state to a key-value bucket.
//
// Each can be used in one of two ways, and for one pipeline:
//
//   - As a [connector.Destination] it keeps the checkpoint in the broker, and
//     delivers exactly once. This needs NATS 2.12.1.
//   - As a [connector.AuditedSink] it leaves the checkpoint to a file, and
//     delivers at least once. This needs NATS 2.9.
//
// The client never reconnects or resends on its own, since that could reorder.
// A failed call drops the connection, and the next call dials again.
package nats
