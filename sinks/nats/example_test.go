package nats_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"iggybridge/sinks/nats"
)

// A sink can be checked before it is given to pipeline.New.
func Example() {
	store, err := os.MkdirTemp("", "nats")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(store)
	embedded, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: store, NoSigs: true})
	if err != nil {
		log.Panic(err)
	}
	embedded.Start()
	defer embedded.Shutdown()
	embedded.ReadyForConnections(time.Minute)

	sink, err := nats.NewEvents(nats.Config{URL: embedded.ClientURL(), Retention: 7 * 24 * time.Hour})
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
