package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"iggybridge/checkpoint"
	"iggybridge/connector/iggy"
	"iggybridge/internal/settings"
)

// checkTimeout bounds all the checks of one sink.
const checkTimeout = 30 * time.Second

// A checklist prints one line for each check.
type checklist struct{ failed bool }

func (c *checklist) report(what string, err error) {
	if err == nil {
		fmt.Printf("ok    %s\n", what)
		return
	}
	c.failed = true
	fmt.Printf("FAIL  %s: %s\n", what, strings.ReplaceAll(err.Error(), "\n", "; "))
}

// check writes nothing, and so can be run beside a bridge that is active.
func check(ctx context.Context) error {
	s, err := load(settings.Scope{})
	if err != nil {
		return err
	}
	brokers, err := newBrokers(s)
	if err != nil {
		return err
	}
	defer brokers.close()

	var list checklist
	list.report("settings", nil)
	list.checkIggy(ctx, s)
	if slices.ContainsFunc(s.Sinks, s.UsesFile) {
		list.report("checkpoint folder "+s.StateDir, checkFolder(s.StateDir))
	}
	for _, sink := range s.Sinks {
		if s.UsesFile(sink) {
			list.report(string(sink)+": checkpoint file", checkFile(s, sink))
		}
		if broker, ok := brokers[sink]; ok {
			ctx, cancel := context.WithTimeout(ctx, checkTimeout)
			broker.Check(ctx, !s.UsesFile(sink), func(what string, err error) { list.report(string(sink)+": "+what, err) })
			cancel()
		}
	}
	if list.failed {
		return errReported
	}
	return nil
}

// checkIggy asks each node on its own, since a client of them all would hide one that fails.
func (c *checklist) checkIggy(ctx context.Context, s *settings.Settings) {
	var logID string
	for _, node := range s.Iggy.Nodes {
		cfg := s.Iggy
		cfg.Nodes = []string{node}
		page, err := readHead(ctx, cfg)
		switch {
		case err != nil:
			err = fmt.Errorf("%s%s", strings.TrimPrefix(err.Error(), "iggy "+node+": "), connectionCure(err))
		case page.Status != iggy.OK:
			err = fmt.Errorf("it answers %s: wait until it has joined its cluster", page.Status)
		case logID != "" && page.LogID != logID:
			err = errors.New("it has another history than the nodes above: list the nodes of one cluster in BRIDGE_IGGY_URL")
		}
		if err != nil {
			c.report("iggy "+node, err)
			continue
		}
		logID = page.LogID
		c.report(fmt.Sprintf("iggy %s: logged in and read log %s at op %d", node, page.LogID, page.HeadOp), nil)
	}
}

func readHead(ctx context.Context, cfg iggy.Config) (iggy.Page, error) {
	client, err := iggy.NewClient(cfg)
	if err != nil {
		return iggy.Page{}, err
	}
	defer client.Close()
	return client.Reader().Read(ctx, iggy.Query{From: iggy.Latest, Limit: 1})
}

// connectionCure covers the errors that come from below Iggy's API, whose own errors name their cure.
func connectionCure(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	failed, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, iggy.ErrRefused):
		return ""
	case untrusted:
		return "; give its authority in BRIDGE_IGGY_TLS_CA_FILE, and if need be its name in BRIDGE_IGGY_TLS_SERVER_NAME"
	case failed != nil && failed.Op == "remote error":
		return "; give a client certificate that it trusts in BRIDGE_IGGY_TLS_CERT_FILE and BRIDGE_IGGY_TLS_KEY_FILE"
	}
	return "; see that the node runs, and that BRIDGE_IGGY_URL has the scheme, host and port of its HTTP API"
}

// checkFolder looks at the folder or, if that is yet to be created, at its nearest parent.
func checkFolder(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && filepath.Dir(path) != path:
		return checkFolder(filepath.Dir(path))
	case err == nil && !info.IsDir():
		err = syscall.ENOTDIR
	case err == nil:
		err = mayWrite(path)
	}
	if err != nil {
		return fmt.Errorf("%w: set BRIDGE_STATE_DIR to a folder that this user can write", err)
	}
	return nil
}

// checkFile goes round [checkpoint.OpenFolder], which creates and locks.
func checkFile(s *settings.Settings, sink settings.Sink) error {
	data, err := os.ReadFile(filepath.Join(s.StateDir, string(sink)+".json"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	saved, err := checkpoint.Decode(data)
	if err == nil && saved.Source != s.Pipeline.Source {
		err = fmt.Errorf("it was written under the source %q: set BRIDGE_SOURCE back, or use another BRIDGE_STATE_DIR", saved.Source)
	}
	return err
}
