package testbed

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// NATSOption changes a server's options before it starts.
type NATSOption = func(*server.Options)

// NATSServer is one NATS server with JetStream, or a cluster of them, numbered from 0.
type NATSServer struct {
	// AdminOptions are for a server that needs TLS or more than its options' user name, password or
	// token. Set them before the first call of JetStream, Leader or Read.
	AdminOptions []nats.Option

	t      testing.TB
	binary string // empty for embedded servers
	nodes  []*natsNode

	mu    sync.Mutex
	admin jetstream.JetStream
}

type natsNode struct {
	addr    string
	proxy   *Proxy
	options *server.Options
	server  *server.Server // nil unless embedded
	stop    func()         // nil while stopped
	// peerProxy is how the other nodes of a cluster reach this one.
	peerProxy *Proxy
}

// NATS starts an embedded server.
func NATS(t testing.TB, options ...NATSOption) *NATSServer {
	t.Helper()
	n := newNATS(t, 1)
	n.Start(0, options...)
	return n
}

// NATSCluster starts three embedded servers and waits until they can place a replicated stream.
func NATSCluster(t testing.TB, options ...NATSOption) *NATSServer {
	t.Helper()
	return startCluster(t, "", options...)
}

func startCluster(t testing.TB, binary string, options ...NATSOption) *NATSServer {
	t.Helper()
	n := newNATS(t, 3)
	n.binary = binary
	var routes []*url.URL
	for _, node := range n.nodes {
		addr := FreeAddr(t)
		node.peerProxy = NewProxy(t, addr)
		node.options.Cluster = server.ClusterOpts{Name: "testbed", Host: "127.0.0.1", Port: portOf(addr), Advertise: node.peerProxy.Addr(), PoolSize: -1}
		routes = append(routes, &url.URL{Scheme: "nats", Host: node.peerProxy.Addr()})
	}
	for i, node := range n.nodes {
		node.options.Routes = slices.Delete(slices.Clone(routes), i, i+1)
		n.Start(i, options...)
	}
	if binary != "" {
		must(t, "form a NATS cluster", retry(n.placeStream))
		return n
	}
	Eventually(t, "the NATS cluster to form", func() bool {
		return slices.ContainsFunc(n.nodes, func(node *natsNode) bool {
			return len(node.server.JetStreamClusterPeers()) == len(n.nodes)
		})
	})
	return n
}

func newNATS(t testing.TB, size int) *NATSServer {
	t.Helper()
	n := &NATSServer{t: t}
	for i := range size {
		addr := FreeAddr(t)
		proxy := NewProxy(t, addr)
		n.nodes = append(n.nodes, &natsNode{addr: addr, proxy: proxy, options: &server.Options{
			ServerName:      "node-" + strconv.Itoa(i),
			Host:            "127.0.0.1",
			Port:            portOf(addr),
			ClientAdvertise: proxy.Addr(),
			JetStream:       true,
			StoreDir:        t.TempDir(),
			NoLog:           true,
			NoSigs:          true,
		}})
	}
	t.Cleanup(func() {
		if n.admin != nil {
			n.admin.Conn().Close()
		}
		for i := range n.nodes {
			n.Kill(i)
		}
	})
	return n
}

// URL lists the nodes' proxies, comma separated.
func (n *NATSServer) URL() string {
	return n.urls(func(node *natsNode) string { return node.proxy.Addr() })
}

// DirectURL lists the nodes themselves, comma separated.
func (n *NATSServer) DirectURL() string {
	return n.urls(func(node *natsNode) string { return node.addr })
}

func (n *NATSServer) urls(addr func(*natsNode) string) string {
	var urls []string
	for _, node := range n.nodes {
		urls = append(urls, "nats://"+addr(node))
	}
	return strings.Join(urls, ",")
}

// Proxy returns the proxy in front of node i.
func (n *NATSServer) Proxy(i int) *Proxy { return n.nodes[i].proxy }

// Kill stops node i. Its clients get no warning, but only a process really crashes:
// an embedded server flushes its store and tells its peers.
func (n *NATSServer) Kill(i int) {
	if node := n.nodes[i]; node.stop != nil {
		node.proxy.Cut()
		node.stop()
		node.stop = nil
	}
}

// Start starts node i again on the same port and store, with any changes to an embedded server's options.
func (n *NATSServer) Start(i int, changes ...NATSOption) {
	n.t.Helper()
	node := n.nodes[i]
	if node.stop != nil {
		n.t.Fatalf("NATS node %d is running already", i)
	}
	for _, change := range changes {
		change(node.options)
	}
	if n.binary == "" {
		awaitFree(n.t, node.addr)
		must(n.t, "start NATS", node.embed())
	} else {
		must(n.t, "start "+n.binary, node.run(n.binary))
	}
}

func (node *natsNode) embed() error {
	s, err := server.NewServer(node.options.Clone())
	if err != nil {
		return err
	}
	node.server = s
	node.stop = func() {
		s.Shutdown()
		s.WaitForShutdown()
	}
	s.Start()
	if !s.ReadyForConnections(waitLimit) {
		return errors.New("the server never listened on " + node.addr)
	}
	return nil
}

// Limit sets the JetStream limits of the default account on each embedded node, until that restarts.
func (n *NATSServer) Limit(limits server.JetStreamAccountLimits) {
	n.t.Helper()
	for _, node := range n.nodes {
		must(n.t, "limit the account", node.server.GlobalAccount().UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{"": limits}))
	}
}

// JetStream returns a shared client that avoids the proxies and reconnects for ever.
func (n *NATSServer) JetStream() jetstream.JetStream {
	n.t.Helper()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.admin != nil {
		return n.admin
	}
	o := n.nodes[0].options
	conn, err := nats.Connect(n.DirectURL(), append([]nats.Option{
		nats.UserInfo(o.Username, o.Password),
		nats.Token(o.Authorization),
		nats.IgnoreDiscoveredServers(),
		nats.Timeout(attemptTimeout),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(retryInterval),
		nats.ReconnectJitter(0, 0),
	}, n.AdminOptions...)...)
	must(n.t, "connect to NATS", err)
	n.admin, err = jetstream.New(conn)
	must(n.t, "open JetStream", err)
	return n.admin
}

// Leader waits until a running node leads the stream, and returns its number.
func (n *NATSServer) Leader(stream string) int {
	n.t.Helper()
	js := n.JetStream()
	leader := 0
	must(n.t, "find the leader of "+stream, retry(func(ctx context.Context) error {
		s, err := js.Stream(ctx, stream)
		if err != nil || len(n.nodes) == 1 {
			return err
		}
		cluster := s.CachedInfo().Cluster
		leader = slices.IndexFunc(n.nodes, func(node *natsNode) bool {
			return node.stop != nil && cluster != nil && node.options.ServerName == cluster.Leader
		})
		if leader < 0 {
			return errors.New("none is elected")
		}
		return nil
	}))
	return leader
}

// NewestConsumersNode returns the number of the node that serves a stream's newest consumer, or -1.
func (n *NATSServer) NewestConsumersNode(stream string) int {
	n.t.Helper()
	s, err := n.JetStream().Stream(n.t.Context(), stream)
	must(n.t, "look up "+stream, err)
	var created time.Time
	var name string
	for consumer := range s.ListConsumers(n.t.Context()).Info() {
		if consumer.Created.After(created) && consumer.Cluster != nil {
			created = consumer.Created
			name = consumer.Cluster.Leader
		}
	}
	return slices.IndexFunc(n.nodes, func(node *natsNode) bool { return node.options.ServerName == name })
}
