package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/iggy"
	"iggybridge/internal/admin"
	"iggybridge/internal/settings"
	"iggybridge/sinks/stdout"
)

// run is the bridge itself. Once the settings are known to be good, it speaks only through the log.
func run(ctx context.Context) error {
	signal.Ignore(syscall.SIGPIPE) // or else a closed stdout would kill the other sinks too, without a word
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50) // the heap is mostly batches in flight, which the default would let double
	}
	s, err := load(settings.Scope{})
	if err != nil {
		return err
	}
	client, err := iggy.NewClient(s.Iggy)
	if err != nil {
		return usageError{err}
	}
	defer client.Close()
	brokers, err := newBrokers(s)
	if err != nil {
		return err
	}
	defer brokers.close()

	slog.Info("starting", "version", buildVersion(), "instance", s.Pipeline.Instance, "iggy", s.Iggy.Nodes, "sinks", s.Sinks, "http", s.HTTPAddr)
	if err := bridge(ctx, s, client, brokers); err != nil {
		slog.Error("exiting", "error", err)
		return errReported
	}
	return nil
}

func bridge(ctx context.Context, s *settings.Settings, client *iggy.Client, brokers brokers) (err error) {
	var folder *checkpoint.Folder
	if slices.ContainsFunc(s.Sinks, s.UsesFile) {
		if folder, err = checkpoint.OpenFolder(s.StateDir); err != nil {
			return err
		}
		defer folder.Close()
	}

	var sinks []*sinkRun
	for _, name := range s.Sinks {
		sink := newSinkRun()
		var dest connector.Destination = brokers[name]
		if name == settings.Stdout {
			dest = connector.AtLeastOnce(stdout.New(watchedPipe{os.Stdout, sink.abort}), folder.File(string(name)))
		} else if s.UsesFile(name) {
			dest = connector.AtLeastOnce(brokers[name], folder.File(string(name)))
		}
		cfg := s.Pipeline
		cfg.Name = string(name)
		if sink.Pipeline, err = connector.New(client.Reader(), dest, cfg); err != nil {
			return err
		}
		sinks = append(sinks, sink)
	}

	if s.HTTPAddr != "" {
		server, err := serveAdmin(s, sinks)
		if err != nil {
			return err
		}
		defer server.Close()
	}
	return supervise(ctx, sinks)
}

func serveAdmin(s *settings.Settings, sinks []*sinkRun) (*http.Server, error) {
	listener, err := net.Listen("tcp", s.HTTPAddr)
	if err != nil {
		return nil, fmt.Errorf("the admin server cannot listen: set BRIDGE_HTTP_ADDR to a free address, or to off: %w", err)
	}
	bridge := admin.Bridge{Version: buildVersion(), Instance: s.Pipeline.Instance, Token: s.AdminToken, Logger: slog.Default()}
	for _, sink := range sinks {
		bridge.Pipelines = append(bridge.Pipelines, sink)
	}
	server := admin.NewServer(bridge)
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("the admin server has stopped", "error", err)
		}
	}()
	return server, nil
}
