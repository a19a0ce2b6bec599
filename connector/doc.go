// Package connector is the contract between the bridge and what it reads and writes.
//
// To publish somewhere new, implement [Sink]: one method, and delivery is at
// least once. A [Destination] also stores the bridge's checkpoint, together
// with the messages, which makes delivery exactly once and allows standbys.
// A [Source] is where the changes come from.
//
// The package runs nothing. Packages pipeline and route do, and package
// sinktest tries a sink against this contract.
package connector
