package app

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"

	"iggybridge/cmd/iggybridge/app/config"
	"iggybridge/connector"
	"iggybridge/connector/feed"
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
	cfg.Feed, cfg.FeedSink = b.setup.openConsoleFeed()
	return console.Pages(cfg)
}

// openConsoleFeed returns the first feed that can be read back, or nil, and the name of its sink.
// It checks signatures by the keyring, since the key files may change while the bridge runs.
func (s *setup) openConsoleFeed() (reader connector.FeedReader, sink string) {
	for _, choice := range s.sinks {
		reader, ok := s.openReader(choice)
		if !ok {
			continue
		}
		if keys := s.config.Keyring; keys != nil {
			reader = feed.Strict(reader, keys.Check)
		}
		return reader, choice.name
	}
	return nil, ""
}
