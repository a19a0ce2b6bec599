package app

import (
	"context"
	"log/slog"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"iggybridge/checkpoint"
	"iggybridge/connector"
	"iggybridge/connector/iggy/client"
	"iggybridge/connector/pipeline"
	"iggybridge/internal/admin"
)

func (p Program) runCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "run",
		Short: "Run the bridge, as no command does",
		Long: "Run the bridge until SIGTERM, SIGINT or SIGHUP. It outlasts every outage, and exits with 1\n" +
			"only for what an operator must cure. \"iggybridge --help\" lists the settings.",
		Args:        cobra.NoArgs,
		Annotations: endsBySignal,
		RunE:        func(cmd *cobra.Command, _ []string) error { return p.run(cmd.Context()) },
	}
}

// A bridge is the running program.
type bridge struct {
	setup   *setup
	version string
	// newSource returns a reader of Iggy for one pipeline.
	newSource func() connector.Source
	latency   admin.Latency
	// workers has one for each of the setup's outputs, in the same order.
	workers []worker
}

// run speaks only through the log, once the settings are known to be good.
func (p Program) run(ctx context.Context) error {
	signal.Ignore(syscall.SIGPIPE) // or else a closed stdout would kill the other sinks too, without a word
	s, err := p.load(needs{})
	if err != nil {
		return err
	}
	defer s.close()
	iggyClient, err := client.NewClient(s.iggy)
	if err != nil {
		return usageError{err}
	}
	defer iggyClient.Close()

	b := newBridge(s, iggyClient, p.Version)
	b.logStart()
	if err := b.run(ctx); err != nil {
		slog.Error("exiting", "error", s.withPasswordHints(err))
		return errReported
	}
	return nil
}

func newBridge(s *setup, iggyClient *client.Client, version string) *bridge {
	b := &bridge{setup: s, version: version}
	newReader := func() connector.Source {
		return b.latency.Watch(hintingSource{Source: iggyClient.Reader(), setup: s})
	}
	shared := pipeline.NewSharedLog(newReader, pipeline.SharedConfig{Buffer: int64(s.config.Buffer), PollInterval: s.config.PollInterval})
	b.newSource = shared.Source
	return b
}

func (b *bridge) logStart() {
	s := b.setup
	var names []string
	for _, o := range s.outputs {
		names = append(names, o.name)
	}
	slog.Info("starting", "version", b.version, "instance", s.config.Pipeline.Instance, "source", s.config.Pipeline.Source,
		"iggy", s.iggy.Nodes, "sinks", names, "http", s.config.HTTPAddr)
}

func (b *bridge) run(ctx context.Context) error {
	var folder *checkpoint.Folder
	if b.setup.anyOutput((*output).usesFile) {
		opened, err := checkpoint.OpenFolder(b.setup.config.StateDir)
		if err != nil {
			return err
		}
		defer opened.Close()
		folder = opened
	}
	if err := b.addWorkers(folder); err != nil {
		return err
	}
	if b.setup.config.HTTPAddr != "" {
		server, err := b.serveAdmin()
		if err != nil {
			return err
		}
		defer server.Close()
	}
	go releaseMemory(ctx, b.workers)
	return b.supervise(ctx)
}

// addWorkers needs the folder only if an output has its checkpoint in a file.
func (b *bridge) addWorkers(folder *checkpoint.Folder) error {
	for _, o := range b.setup.outputs {
		dest := o.broker
		if o.usesFile() {
			dest = connector.AtLeastOnce(o.sink, folder.File(o.name))
		}
		worker, err := o.producer.newWorker(b, dest)
		if err != nil {
			return err
		}
		b.workers = append(b.workers, worker)
	}
	return nil
}

// workerOf returns nil unless an output of this name has its worker by now.
func (b *bridge) workerOf(name string) worker {
	for i, worker := range b.workers {
		if b.setup.outputs[i].name == name {
			return worker
		}
	}
	return nil
}
