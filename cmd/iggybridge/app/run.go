package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/iggy/client"
	"iggybridge/connector/pipeline"
	"iggybridge/internal/admin"
	"iggybridge/internal/console"
)

func (p Program) runCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "run",
		Short: "Run the bridge, as no command does",
		Long: "Run the bridge until SIGTERM or SIGINT. It outlasts every outage, and exits with 1\n" +
			"only for what an operator must cure. \"iggybridge --help\" lists the settings.",
		Args:        cobra.NoArgs,
		Annotations: endsBySignal,
		RunE:        func(cmd *cobra.Command, _ []string) error { return p.run(cmd.Context()) },
	}
}

// A bridge is the running program.
type bridge struct {
	*setup
	version string
	// newSource returns a reader of Iggy for one pipeline.
	newSource func() connector.Source
	latency   admin.Latency
	// workers has one for each instance, in the same order.
	workers []worker
}

// run speaks only through the log, once the settings are known to be good.
func (p Program) run(ctx context.Context) error {
	signal.Ignore(syscall.SIGPIPE) // or else a closed stdout would kill the other sinks too, without a word
	s, err := p.load(scope{})
	if err != nil {
		return err
	}
	defer s.close()
	iggyClient, err := client.NewClient(s.iggy)
	if err != nil {
		return usageError{err}
	}
	defer iggyClient.Close()
	b := &bridge{setup: s, version: p.Version}
	watched := func() connector.Source { return b.latency.Watch(doubtingSource{iggyClient.Reader(), s}) }
	b.newSource = pipeline.NewSharedLog(watched, pipeline.SharedConfig{Buffer: int64(s.Buffer), PollInterval: s.Pipeline.PollInterval}).Source

	var names []string
	for _, in := range s.instances {
		names = append(names, in.name)
	}
	slog.Info("starting", "version", p.Version, "instance", s.Pipeline.Instance, "source", s.Pipeline.Source, "iggy", s.iggy.Nodes, "sinks", names, "http", s.HTTPAddr)
	if err := b.run(ctx); err != nil {
		slog.Error("exiting", "error", s.withDoubts(err))
		return errReported
	}
	return nil
}

func (b *bridge) run(ctx context.Context) (err error) {
	var folder *checkpoint.Folder
	if slices.ContainsFunc(b.instances, (*instance).usesFile) {
		if folder, err = checkpoint.OpenFolder(b.StateDir); err != nil {
			return err
		}
		defer folder.Close()
	}
	for _, in := range b.instances {
		dest := in.broker
		if in.usesFile() {
			dest = connector.AtLeastOnce(in.sink, folder.File(in.name))
		}
		worker, err := in.newWorker(b, dest)
		if err != nil {
			return err
		}
		b.workers = append(b.workers, worker)
	}

	if b.HTTPAddr != "" {
		server, err := b.serveAdmin()
		if err != nil {
			return err
		}
		defer server.Close()
	}
	go releaseMemory(ctx, b.workers)
	return b.supervise(ctx)
}

func listenForAdmin(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("the admin server cannot listen: set BRIDGE_HTTP_ADDR to a free address, or to off: %w", err)
	}
	return listener, nil
}

func (b *bridge) serveAdmin() (*http.Server, error) {
	listener, err := listenForAdmin(string(b.HTTPAddr))
	if err != nil {
		return nil, err
	}
	shown := admin.Bridge{
		Version: b.version, Instance: b.Pipeline.Instance, Source: b.Pipeline.Source,
		Latency: &b.latency, Token: b.AdminToken.Read, Logger: slog.Default(),
	}
	for _, worker := range b.workers {
		shown.Workers = append(shown.Workers, worker)
	}
	if b.ViewToken.IsSet() {
		feed, _ := b.feed("") // without one, the console shows the sinks alone
		shown.Pages = console.Pages(console.Config{Feed: feed, Status: shown.Status, Token: b.ViewToken.Read, Logger: slog.Default()})
		slog.Info("serving the console", "url", "http://"+listener.Addr().String()+"/ui/")
	}
	server := admin.NewServer(shown)
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("the admin server has stopped", "error", err)
		}
	}()
	return server, nil
}
