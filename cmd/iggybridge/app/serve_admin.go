package app

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"

	"iggybridge/cmd/iggybridge/app/config"
	"iggybridge/internal/admin"
	"iggybridge/internal/console"
)

func listenForAdmin(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("the admin server cannot listen: set BRIDGE_HTTP_ADDR to a free address, or to off: %w", err)
	}
	return listener, nil
}

func (b *bridge) serveAdmin() (*http.Server, error) {
	v := &b.setup.config
	listener, err := listenForAdmin(string(v.HTTPAddr))
	if err != nil {
		return nil, err
	}
	shown := admin.Bridge{
		Version:  b.version,
		Instance: v.Pipeline.Instance,
		Source:   v.Pipeline.Source,
		Latency:  &b.latency,
		Token:    config.TokenOf(v.AdminToken),
		Logger:   slog.Default(),
	}
	for _, worker := range b.workers {
		shown.Workers = append(shown.Workers, worker)
	}
	if v.ViewToken.IsSet() {
		shown.Pages = b.consolePages(shown.Status)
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

func (b *bridge) consolePages(status func() admin.Status) map[string]http.Handler {
	v := &b.setup.config
	cfg := console.Config{Cluster: string(v.Cluster), Status: status, Token: config.TokenOf(v.ViewToken), Logger: slog.Default()}
	for _, choice := range b.setup.sinks { // without a feed, the console shows the sinks alone
		if feed, ok := b.setup.openFeed(choice.name); ok {
			cfg.Feed = feed
			cfg.FeedSink = choice.name
			break
		}
	}
	return console.Pages(cfg)
}
