// Demo runs the real pipeline from a simulated Iggy into an embedded NATS
// server, and shows what a consumer and a webhook see. It needs nothing but Go.
//
// With BRIDGE_IGGY_URL and credentials set, it bridges that server instead,
// and prints the feed until it is interrupted.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"iggybridge/cmd/iggybridge/app/config"
	"iggybridge/internal/inspect"
	"iggybridge/internal/settings"
)

func main() {
	keep := flag.Bool("keep", false, "keep running after the story, with the console and some days of made-up history")
	flag.Parse()
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	if err := run(ctx, os.Stdout, *keep); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, keep bool) error {
	broker, err := startBroker()
	if err != nil {
		return err
	}
	defer broker.stop()
	if os.Getenv("BRIDGE_IGGY_URL") != "" {
		return followRealServer(ctx, out, broker)
	}
	if err := tellStory(ctx, out, broker); err != nil || !keep {
		return err
	}
	return keepRunning(ctx, out)
}

func followRealServer(ctx context.Context, out io.Writer, broker *broker) error {
	var reader settings.Reader
	var source config.Iggy
	var s config.Bridge
	reader.Read(config.IggyPrefix, &source)
	reader.Read(settings.Prefix, &s)
	if err := reader.Err(); err != nil {
		return err
	}
	b, err := startBridge(ctx, broker.events, source.Config, s.Pipeline)
	if err != nil {
		return err
	}
	broker.describe(out, "tail")
	return errors.Join(inspect.TailEvents(b.running, broker.events.Scan, out), b.stop())
}
