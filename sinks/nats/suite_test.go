package nats_test

import (
	"context"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/connector"
	"iggybridge/internal/test/testbed"
	"iggybridge/sinks/nats"
	"iggybridge/sinks/sinktest"
)

// accept runs the acceptance suite, with each preparation made before every case.
func accept(t *testing.T, server *testbed.NATSServer, k kind, m mode, preparations ...func(*testing.T, nats.Config)) {
	t.Run(k.name+"/"+string(m), func(t *testing.T) {
		t.Parallel()
		sinktest.Run(t, func(t *testing.T) sinktest.Target {
			cfg := config(t, server)
			for _, prepare := range preparations {
				prepare(t, cfg)
			}
			reader := k.open(t, cfg)
			target := sinktest.Target{State: k.name == state.name, Read: func(ctx context.Context) ([]connector.Message, error) { return scan(ctx, reader) }}
			if !strings.Contains(cfg.URL, ",") {
				proxy := testbed.NewProxy(t, server.Proxy(0).Addr())
				cfg.URL, target.Stall = proxy.Addr(), func() func() {
					proxy.SetRate(100)
					return func() { proxy.SetRate(0) }
				}
			}
			if m == broker {
				target.Destination = func() connector.Destination { return k.open(t, cfg) }
			} else {
				target.Sink = func() connector.Sink { return k.open(t, cfg) }
			}
			return target
		})
	})
}

func TestAcceptance(t *testing.T) {
	t.Parallel()
	acceptAll(t, testbed.NATS(t))
}

func acceptAll(t *testing.T, server *testbed.NATSServer) {
	for _, k := range kinds {
		accept(t, server, k, broker)
		accept(t, server, k, file)
	}
}

func TestAcceptanceOnACluster(t *testing.T) {
	slow(t)
	t.Parallel()
	cluster := testbed.NATSCluster(t)
	accept(t, cluster, events, broker)
	// A bucket made in advance allows no atomic batches.
	accept(t, cluster, state, broker, func(t *testing.T, cfg nats.Config) {
		createBucket(t, cluster, jetstream.KeyValueConfig{Bucket: cfg.Bucket, Replicas: 3})
	})
}

func TestAcceptanceOnAnOldServer(t *testing.T) {
	slow(t)
	t.Parallel()
	eachOldServer(t, func(t *testing.T, server *testbed.NATSServer) {
		for _, k := range kinds {
			accept(t, server, k, file)
		}
	})
}

// eachOldServer runs test on those that cannot keep the checkpoint.
func eachOldServer(t *testing.T, test func(*testing.T, *testbed.NATSServer)) {
	t.Run("before 2.12", func(t *testing.T) { t.Parallel(); test(t, testbed.OldNATS(t)) })
	t.Run("2.12.0", func(t *testing.T) { t.Parallel(); test(t, testbed.FirstBatchNATS(t)) })
}

func TestAcceptanceOnAServerProcess(t *testing.T) {
	slow(t)
	t.Parallel()
	acceptAll(t, testbed.NATSProcess(t))
}
