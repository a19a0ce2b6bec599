package testbed

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
)

const kafkaClusterID = "aWdneWJyaWRnZS10ZXN0cw"

// jvmFlags trade peak speed for a quick start on few cores.
var jvmFlags = []string{
	"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
	"-Xms128m", "-Xmx512m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
}

// format writes each broker's properties and prepares its storage.
func (k *KafkaServer) format(options KafkaOptions) {
	k.t.Helper()
	var internal [][]KafkaListener
	var voters []string
	for i, node := range k.nodes {
		controller := KafkaListener{Name: "CONTROLLER", Protocol: "PLAINTEXT", Addr: FreeAddr(k.t)}
		peers := KafkaListener{Name: "PEERS", Protocol: "PLAINTEXT", Addr: FreeAddr(k.t)}
		if len(k.nodes) > 1 {
			node.controllerProxy = startProxy(k.t, controller.Addr)
			controller.Advertised = node.controllerProxy.Addr()
			node.peerProxy = startProxy(k.t, peers.Addr)
			peers.Advertised = node.peerProxy.Addr()
		}
		internal = append(internal, []KafkaListener{controller, peers})
		voters = append(voters, fmt.Sprintf("%d@%s", i, cmp.Or(controller.Advertised, controller.Addr)))
	}
	for i, node := range k.nodes {
		node.direct = FreeAddr(k.t)
		node.flags = slices.Concat(jvmFlags, options.JVMFlags, []string{"-cp", filepath.Join(k.libs, "*")})
		node.config = filepath.Join(k.dir, fmt.Sprintf("%d.properties", i))

		properties := clusterProperties(len(k.nodes))
		maps.Copy(properties, map[string]string{
			"node.id":                  strconv.Itoa(i),
			"log.dirs":                 filepath.ToSlash(filepath.Join(k.dir, strconv.Itoa(i))),
			"listeners":                fmt.Sprintf("CLIENT://%s,DIRECT://%s", node.behind, node.direct),
			"advertised.listeners":     fmt.Sprintf("CLIENT://%s,DIRECT://%s", node.advertised, node.direct),
			"controller.quorum.voters": strings.Join(voters, ","),
		})
		maps.Copy(properties, options.Properties)
		for _, l := range slices.Concat(internal[i], options.Listeners) {
			properties["listeners"] += "," + l.Name + "://" + l.Addr
			properties["advertised.listeners"] += "," + l.Name + "://" + cmp.Or(l.Advertised, l.Addr)
			properties["listener.security.protocol.map"] += "," + l.Name + ":" + l.Protocol
		}
		must(k.t, "format Kafka's storage", node.format(properties))
	}
}

func clusterProperties(brokers int) map[string]string {
	replicas := strconv.Itoa(brokers)
	majority := strconv.Itoa(brokers/2 + 1)
	return map[string]string{
		"process.roles":                  "broker,controller",
		"controller.listener.names":      "CONTROLLER",
		"inter.broker.listener.name":     "PEERS",
		"listener.security.protocol.map": "CLIENT:PLAINTEXT,DIRECT:PLAINTEXT",
		"auto.create.topics.enable":      "false",

		"default.replication.factor":               replicas,
		"min.insync.replicas":                      majority,
		"offsets.topic.replication.factor":         replicas,
		"offsets.topic.num.partitions":             "1",
		"transaction.state.log.replication.factor": replicas,
		"transaction.state.log.min.isr":            majority,
		"transaction.state.log.num.partitions":     "1",

		// Notice a dead broker or an abandoned transaction in seconds.
		"broker.heartbeat.interval.ms":                                "500",
		"broker.session.timeout.ms":                                   "4000",
		"transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",
		"group.initial.rebalance.delay.ms":                            "0",

		"num.network.threads":            "1",
		"num.io.threads":                 "2",
		"background.threads":             "2",
		"log.cleaner.dedupe.buffer.size": "4194304",
	}
}

func (node *kafkaNode) format(properties map[string]string) error {
	var file []byte
	for name, value := range properties {
		file = fmt.Appendf(file, "%s=%s\n", name, value)
	}
	if err := os.WriteFile(node.config, file, 0o600); err != nil {
		return err
	}
	tool, err := node.java("kafka.tools.StorageTool", "format", "--cluster-id", kafkaClusterID, "--config", node.config)
	if err != nil {
		return err
	}
	<-tool.done
	if !tool.cmd.ProcessState.Success() {
		return fmt.Errorf("%s (check Java and KAFKA_LIBS, an absolute path):\n%s%s", tool.cmd.ProcessState, tool.stdout.tail(), tool.stderr.tail())
	}
	return nil
}

func (node *kafkaNode) java(args ...string) (*child, error) {
	return startChild(exec.Command("java", slices.Concat(node.flags, args)...))
}

// startJVMs tries twice: now and then a broker that was killed comes up and never joins its cluster.
func (k *KafkaServer) startJVMs(nodes []*kafkaNode) {
	k.t.Helper()
	if err := k.launch(nodes); err != nil {
		k.t.Logf("starting Kafka once more, since %v", err)
		for _, node := range nodes {
			node.kill()
		}
		must(k.t, "wait for Kafka", k.launch(nodes))
	}
}

// launch returns an error if the brokers listen but do not join.
func (k *KafkaServer) launch(nodes []*kafkaNode) error {
	k.t.Helper()
	for _, node := range nodes {
		jvm, err := node.java("kafka.Kafka", node.config)
		must(k.t, "start Kafka", err)
		node.jvm = jvm
	}
	for _, node := range nodes {
		must(k.t, "start Kafka", node.jvm.awaitListening(node.direct))
		must(k.t, "start Kafka", node.jvm.awaitListening(node.behind))
	}
	admin := k.Admin()
	return retry(func(ctx context.Context) error {
		metadata, err := admin.BrokerMetadata(kadm.WithAuthorizedOps(ctx)) // which avoids kadm's cache
		if err != nil {
			return err
		}
		for _, node := range nodes {
			if id := slices.Index(k.nodes, node); !slices.Contains(metadata.Brokers.NodeIDs(), int32(id)) {
				return fmt.Errorf("broker %d has not joined:\n%s", id, node.jvm.stderr.tail())
			}
		}
		return nil
	})
}
