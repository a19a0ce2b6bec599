package wire

import (
	"fmt"
	"slices"

	"github.com/segmentio/kafka-go/compress"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/apiversions"
)

// oldestVersions are the first that do what the client needs, where that is not version 0. Kafka 1.0 has them all.
var oldestVersions = versions{
	protocol.Produce:         3, // batches that name their producer
	protocol.Fetch:           4, // read_committed
	protocol.ListOffsets:     2, // read_committed
	protocol.Metadata:        4, // asking without creating
	protocol.FindCoordinator: 1, // transactions
	protocol.CreateTopics:    1, // dry runs
	protocol.SaslHandshake:   1, // logins in ordinary requests
}

const (
	// newestFetch is the last layout that parsePage reads.
	newestFetch = 11
	// These are the first versions that carry zstd.
	zstdProduce = 7
	zstdFetch   = 10
	// defaultReplicationCreate is the first version of CreateTopics that can leave the replicas to the broker.
	defaultReplicationCreate = 4
)

var transactionRequests = []protocol.ApiKey{protocol.FindCoordinator, protocol.InitProducerId, protocol.AddPartitionsToTxn, protocol.EndTxn}

// versions has an entry for each request that both sides know.
type versions map[protocol.ApiKey]int16

// agree picks the newest version of each request that both sides know.
func agree(offers []apiversions.ApiKeyResponse) versions {
	agreed := versions{}
	for _, offer := range offers {
		key := protocol.ApiKey(offer.ApiKey)
		version := min(offer.MaxVersion, key.MaxVersion())
		if key == protocol.Fetch {
			version = min(version, newestFetch)
		}
		if version >= max(offer.MinVersion, oldestVersions[key]) {
			agreed[key] = version
		}
	}
	return agreed
}

func (v versions) has(key protocol.ApiKey) bool {
	_, ok := v[key]
	return ok
}

// require fails if the broker lacks one of these requests.
func (c *connection) require(keys ...protocol.ApiKey) error {
	for _, key := range keys {
		if c.versions.has(key) {
			continue
		}
		if slices.Contains(transactionRequests, key) {
			text := fmt.Sprintf("broker %s has no transactions (it lacks the request %s)", c.broker.addr, key)
			return c.cfg.explain(&Error{Cause: NoTransactions, Text: text})
		}
		text := fmt.Sprintf("broker %s takes the request %s in none of the versions %d to %d", c.broker.addr, key, oldestVersions[key], key.MaxVersion())
		return c.cfg.explain(&Error{Cause: NoCommonVersion, Text: text})
	}
	return nil
}

// requireBatches fails if the broker cannot store and return batches in this compression.
func (c *connection) requireBatches(compression compress.Compression) error {
	if err := c.require(protocol.Produce, protocol.Fetch, protocol.ListOffsets); err != nil {
		return err
	}
	takesZstd := c.versions[protocol.Produce] >= zstdProduce && c.versions[protocol.Fetch] >= zstdFetch
	if compression == compress.Zstd && !takesZstd {
		text := fmt.Sprintf("broker %s does not take zstd", c.broker.addr)
		return c.cfg.explain(&Error{Cause: NoZstd, Text: text})
	}
	return nil
}
