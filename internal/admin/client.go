package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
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

// Skip asks the server that listens on address to pass over a route's oldest event, and returns its answer.
func Skip(ctx context.Context, address, token, route string) (string, error) {
	request, err := newRequest(ctx, http.MethodPost, address, "/skip?route="+url.QueryEscape(route))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	code, body, err := send(request, 2*skipTimeout)
	answer := strings.TrimSpace(string(body))
	switch {
	case err != nil:
		return "", err
	case code == http.StatusUnauthorized:
		return "", errors.New("the running bridge has another BRIDGE_ADMIN_TOKEN")
	case code != http.StatusAccepted:
		return "", errors.New(answer)
	}
	return answer, nil
}

func get(ctx context.Context, address, path string) ([]byte, error) {
	request, err := newRequest(ctx, http.MethodGet, address, path)
	if err != nil {
		return nil, err
	}
	code, body, err := send(request, 3*time.Second)
	if err == nil && code != http.StatusOK {
		return nil, fmt.Errorf("%s answers %d %s: check BRIDGE_HTTP_ADDR", request.URL, code, http.StatusText(code))
	}
	return body, err
}

func newRequest(ctx context.Context, method, address, path string) (*http.Request, error) {
	host, port, _ := net.SplitHostPort(address)
	listensEverywhere := host == "" || net.ParseIP(host).IsUnspecified()
	if listensEverywhere {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	return http.NewRequestWithContext(ctx, method, "http://"+address+path, nil)
}

func send(request *http.Request, timeout time.Duration) (code int, body []byte, err error) {
	// A transport of its own ignores HTTP_PROXY, which is meant for Iggy.
	client := http.Client{Timeout: timeout, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, fmt.Errorf("no bridge answers at BRIDGE_HTTP_ADDR: %w", err)
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, 1<<20))
	return response.StatusCode, body, err
}
