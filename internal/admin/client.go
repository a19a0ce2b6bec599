package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// Healthy asks the server that listens on address whether its process works.
func Healthy(ctx context.Context, address string) error {
	_, err := get(ctx, address, "/healthz")
	return err
}

// FetchStatus asks the server that listens on address what its bridge is doing.
func FetchStatus(ctx context.Context, address string) (Status, error) {
	body, err := get(ctx, address, "/status")
	if err != nil {
		return Status{}, err
	}
	var status Status
	err = json.Unmarshal(body, &status)
	if err != nil || len(status.Sinks) == 0 {
		return Status{}, fmt.Errorf("what listens on %s is not a bridge: check BRIDGE_HTTP_ADDR", address)
	}
	return status, nil
}

func get(ctx context.Context, address, path string) ([]byte, error) {
	host, port, _ := net.SplitHostPort(address)
	listensEverywhere := host == "" || net.ParseIP(host).IsUnspecified()
	if listensEverywhere {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return nil, err
	}
	// A transport of its own ignores HTTP_PROXY, which is meant for Iggy.
	client := http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no bridge answers at BRIDGE_HTTP_ADDR: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s: check BRIDGE_HTTP_ADDR", request.URL, response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, 1<<20))
}
