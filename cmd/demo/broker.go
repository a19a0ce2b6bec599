package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"iggybridge/sinks/nats"
)

// A broker is an embedded NATS server, and the sink that writes to it.
type broker struct {
	server *server.Server
	events *nats.Events
	folder string
}

func startBroker() (*broker, error) {
	folder, err := os.MkdirTemp("", "iggybridge-demo-")
	if err != nil {
		return nil, err
	}
	embedded, err := server.NewServer(&server.Options{
		Host:      "127.0.0.1",
		Port:      server.RANDOM_PORT,
		JetStream: true,
		StoreDir:  folder,
		NoSigs:    true,
	})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(folder))
	}
	embedded.Start()
	b := &broker{server: embedded, folder: folder}
	if err := b.connect(); err != nil {
		b.stop()
		return nil, err
	}
	return b, nil
}

func (b *broker) connect() error {
	if !b.server.ReadyForConnections(20 * time.Second) {
		return errors.New("the embedded NATS server did not start")
	}
	events, err := nats.NewEvents(nats.Config{URL: b.server.ClientURL()})
	if err != nil {
		return err
	}
	b.events = events
	_, err = events.Look(context.Background()) // creates the stream, so that consumers can come first
	return err
}

func (b *broker) stop() {
	if b.events != nil {
		b.events.Close()
	}
	b.server.Shutdown()
	b.server.WaitForShutdown()
	_ = os.RemoveAll(b.folder)
}

// describe says where the broker is, and suggests some commands.
func (b *broker) describe(out io.Writer, commands ...string) {
	url := b.server.ClientURL()
	fmt.Fprintf(out, "NATS is at %s, with the stream IGGY_METADATA and the subjects iggy.metadata.>\n", url)
	for _, command := range commands {
		fmt.Fprintf(out, "Try: BRIDGE_NATS_URL=%s go run ./cmd/iggybridge %s\n", url, command)
	}
	fmt.Fprintln(out, "Stop with Ctrl-C.")
}
