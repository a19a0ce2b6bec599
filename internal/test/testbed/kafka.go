package testbed

import (
	"os"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
)

// KafkaOptions shape a cluster of Apache Kafka. The zero value is one broker behind a proxy.
type KafkaOptions struct {
	// Brokers is 1 or 3. Three replicate everything, and outlive the loss of any one.
	Brokers int
	// Properties add to and override every broker's server.properties.
	Properties map[string]string
	// Listeners are added to a lone broker.
	Listeners []KafkaListener
	// NoProxy makes the brokers advertise themselves, for benchmarks.
	NoProxy bool
	// JVMFlags follow the defaults, which favour a quick start over speed, and so override them.
	JVMFlags []string
}

// A KafkaListener is a further port of a broker. It advertises Addr, unless Advertised is set.
type KafkaListener struct{ Name, Protocol, Addr, Advertised string }

// KafkaServer is one test's handle on a Kafka broker or cluster. Brokers are numbered from 0.
// Topics are never created automatically.
type KafkaServer struct {
	*kafkaCluster
	t testing.TB

	adminOnce sync.Once
	admin     *kadm.Client
}

type kafkaCluster struct {
	dir    string
	libs   string // empty for kfake
	shared bool
	nodes  []*kafkaNode
}

type kafkaNode struct {
	advertised string // what clients are told: the proxy, if there is one
	behind     string // where the listener that advertises it is bound
	direct     string
	proxy      *Proxy
	flags      []string
	config     string
	jvm        *child
	fake       *kfake.Cluster
	// These are how the other nodes of a cluster reach this one.
	peerProxy, controllerProxy *Proxy
}

var sharedKafka struct {
	sync.Mutex
	cluster *kafkaCluster
}

// Kafka returns the broker that all tests of the binary share: Apache Kafka if KAFKA_LIBS is set,
// otherwise kfake. Name topics with [Name]. It cannot be killed, and its proxy affects every test.
func Kafka(t testing.TB) *KafkaServer {
	t.Helper()
	sharedKafka.Lock()
	defer sharedKafka.Unlock()
	if sharedKafka.cluster == nil {
		cluster := startKafka(t, os.Getenv("KAFKA_LIBS"), KafkaOptions{}, afterAllTests).kafkaCluster
		cluster.shared = true
		sharedKafka.cluster = cluster
	}
	return &KafkaServer{kafkaCluster: sharedKafka.cluster, t: t}
}

// OwnKafka is like [Kafka], but starts a broker for this test alone.
func OwnKafka(t testing.TB) *KafkaServer {
	t.Helper()
	return startKafka(t, os.Getenv("KAFKA_LIBS"), KafkaOptions{}, t.Cleanup)
}

// RealKafka starts Apache Kafka for this test alone, and skips the test without KAFKA_LIBS.
func RealKafka(t testing.TB, options KafkaOptions) *KafkaServer {
	t.Helper()
	libs := envOrSkip(t, "KAFKA_LIBS", `the folder printed by "internal/test/testbed/kafka.sh fetch"`)
	return startKafka(t, libs, options, t.Cleanup)
}

func startKafka(t testing.TB, libs string, options KafkaOptions, cleanup func(func())) *KafkaServer {
	t.Helper()
	dir, err := os.MkdirTemp("", "iggybridge-kafka-")
	must(t, "make a folder for Kafka", err)
	k := &KafkaServer{kafkaCluster: &kafkaCluster{dir: dir, libs: libs}, t: t}
	cleanup(k.close)
	for range max(1, options.Brokers) {
		addr := FreeAddr(t)
		node := &kafkaNode{advertised: addr, behind: addr, direct: addr}
		if !options.NoProxy {
			node.proxy = startProxy(t, addr)
			node.advertised = node.proxy.Addr()
		}
		k.nodes = append(k.nodes, node)
	}
	if k.Real() {
		k.format(options)
	}
	k.start(k.nodes...)
	return k
}

func (c *kafkaCluster) close() {
	for _, node := range c.nodes {
		node.kill()
		for _, proxy := range []*Proxy{node.proxy, node.peerProxy, node.controllerProxy} {
			if proxy != nil {
				proxy.close()
			}
		}
	}
	os.RemoveAll(c.dir)
}

// Real tells Apache Kafka from kfake.
func (k *KafkaServer) Real() bool { return k.libs != "" }

// Brokers returns the addresses for the client under test, all of whose traffic passes the proxies.
func (k *KafkaServer) Brokers() []string {
	var addrs []string
	for _, node := range k.nodes {
		addrs = append(addrs, node.advertised)
	}
	return addrs
}

// DirectBrokers returns addresses that avoid the proxies. As kfake has only one listener, it sends
// a client on to its proxy all the same; [KafkaServer.Client] does not follow.
func (k *KafkaServer) DirectBrokers() []string {
	var addrs []string
	for _, node := range k.nodes {
		addrs = append(addrs, node.direct)
	}
	return addrs
}

// Proxy returns the proxy in front of broker i, or nil with [KafkaOptions.NoProxy].
func (k *KafkaServer) Proxy(i int) *Proxy { return k.nodes[i].proxy }

// Fake returns the running kfake, for its fault hooks, or nil for Apache Kafka.
func (k *KafkaServer) Fake() *kfake.Cluster { return k.nodes[0].fake }

// Kill ends broker i without warning. Unlike Apache Kafka, kfake saves its state first.
func (k *KafkaServer) Kill(i int) {
	k.t.Helper()
	if k.shared {
		k.t.Fatal("other tests share this broker: use OwnKafka")
	}
	k.nodes[i].kill()
}

// Start starts killed brokers again with their ports and data, and waits until they serve.
// That takes a majority of the cluster, so name several if more than one is down.
func (k *KafkaServer) Start(brokers ...int) {
	k.t.Helper()
	var nodes []*kafkaNode
	for _, i := range brokers {
		if k.nodes[i].running() {
			k.t.Fatalf("Kafka broker %d is running already", i)
		}
		nodes = append(nodes, k.nodes[i])
	}
	k.start(nodes...)
}

func (k *KafkaServer) start(nodes ...*kafkaNode) {
	k.t.Helper()
	if k.Real() {
		k.startJVMs(nodes)
	} else {
		awaitFree(k.t, nodes[0].behind)
		must(k.t, "start kfake", nodes[0].startFake(k.dir))
	}
}

func (node *kafkaNode) running() bool { return node.jvm != nil || node.fake != nil }

func (node *kafkaNode) kill() {
	if node.jvm != nil {
		node.jvm.kill()
	}
	if node.fake != nil {
		node.fake.Close()
	}
	if node.proxy != nil {
		node.proxy.Cut()
	}
	node.jvm, node.fake = nil, nil
}
