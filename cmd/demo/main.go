// Demo runs the real pipeline from a simulated Iggy into an embedded NATS
// server, and shows what a consumer and a webhook see. It needs nothing but Go.
//
// With -real, it bridges the server that BRIDGE_IGGY_URL and its credentials
// name instead, and prints the feed until it is interrupted.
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

type options struct {
	keep       bool
	realServer bool
}

func main() {
	var o options
	flag.BoolVar(&o.keep, "keep", false, "keep running after the story, with the console and some days of made-up history")
	flag.BoolVar(&o.realServer, "real", false, "in place of the story, log in to the server at BRIDGE_IGGY_URL and print its feed")
	flag.Parse()
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	if err := run(ctx, os.Stdout, o); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, o options) error {
	if o.keep && o.realServer {
		return errors.New("-keep goes on from the story, which -real leaves out: choose one")
	}
	broker, err := startBroker()
	if err != nil {
		return err
	}
	defer broker.stop()
	if o.realServer {
		return followRealServer(ctx, out, broker)
	}
	if err := tellStory(ctx, out, broker); err != nil || !o.keep {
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
