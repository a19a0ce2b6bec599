package kafka_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kfake"

	"iggybridge/sinks/kafka"
)

// A sink can be checked before it is given to pipeline.New.
func Example() {
	cluster := kfake.MustCluster() // stands in for Kafka
	defer cluster.Close()

	sink, err := kafka.NewEvents(kafka.Config{Brokers: cluster.ListenAddrs(), Compression: "zstd", Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		log.Panic(err)
	}
	defer sink.Close()

	ctx := context.Background()
	sink.Check(ctx, true, func(what string, err error) {
		if err != nil {
			fmt.Println("cannot", what+":", err)
		}
	})
	found, err := sink.Look(ctx)
	fmt.Println("a checkpoint exists:", found.Exists(), err)
	// Output: a checkpoint exists: false <nil>
}
