package app

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"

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
		Token:    v.AdminToken.Read,
		Logger:   slog.Default(),
	}
	for _, worker := range b.workers {
		shown.Workers = append(shown.Workers, worker)
	}
	if v.ViewToken.IsSet() {
		feed, _ := b.setup.openFeed("") // without one, the console shows the sinks alone
		shown.Pages = console.Pages(console.Config{Feed: feed, Status: shown.Status, Token: v.ViewToken.Read, Logger: slog.Default()})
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
