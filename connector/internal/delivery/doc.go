// Package delivery holds a destination and commits steps to it. It knows
// nothing of where the steps come from.
//
// A [Holder] waits until the destination's lease is free, and then begins a
// term. During a term a [Producer] puts each [Step] into a [Queue], and a writer
// commits them in batches, each with the checkpoint that holds after it. The
// term lasts until another bridge writes to the destination, or the producer returns.
//
// A [Monitor] turns what happens into a status and a log.
package delivery
