package wire

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/segmentio/kafka-go/compress"
	"github.com/segmentio/kafka-go/protocol/metadata"
	"golang.org/x/sync/errgroup"
)

// nextBrokerDelay is how long one broker has to answer before the next is asked too.
const nextBrokerDelay = 500 * time.Millisecond

// A Cluster asks the questions that any broker can answer.
type Cluster struct {
	cfg *Config
	// conn leads to the broker that answered last.
	conn *connection
	// brokers are those of the last answer, which serve when the configured ones are down.
	brokers    map[int32]endpoint
	controller int32
}

// NewCluster does not connect.
func NewCluster(cfg *Config) *Cluster {
	first := endpoint{addr: cfg.Brokers[0]}
	return &Cluster{cfg: cfg, conn: &connection{cfg: cfg, broker: first}}
}

// Close hangs up. The next question connects again.
func (c *Cluster) Close() { c.conn.close() }

// Discover finds a broker that answers, and learns of the others from it.
// [Partition.Locate] does that too, and one of them must come before any other method.
func (c *Cluster) Discover(ctx context.Context) error {
	_, err := c.metadata(ctx)
	return err
}

// Broker returns the address of the broker that answered last.
func (c *Cluster) Broker() string { return c.conn.broker.addr }

// Size returns how many brokers that one knew of.
func (c *Cluster) Size() int { return len(c.brokers) }

// Topics returns the names of those that the user may describe, in order.
func (c *Cluster) Topics(ctx context.Context) (names []string, err error) {
	answer, err := call[*metadata.Response](ctx, c.conn, &metadata.Request{}) // which asks for all
	if err != nil {
		return nil, err
	}
	for _, topic := range answer.Topics {
		names = append(names, topic.Name)
	}
	slices.Sort(names)
	return names, nil
}

// RequireBatches fails if that broker cannot store and return batches in this compression.
func (c *Cluster) RequireBatches(compression compress.Compression) error {
	return c.conn.requireBatches(compression)
}

// ReachAll tries to connect to every broker, and to log in.
func (c *Cluster) ReachAll(ctx context.Context) error {
	var group errgroup.Group
	for _, broker := range c.brokers {
		group.Go(func() error {
			conn := connection{cfg: c.cfg, broker: broker}
			defer conn.close()
			return conn.ready(ctx)
		})
	}
	return group.Wait()
}

// TurnToAnother has another broker asked first. One that is cut off from its
// cluster still answers, and goes on naming the leaders that it last knew.
func (c *Cluster) TurnToAnother() {
	if len(c.brokers) < 2 {
		return
	}
	if others := c.others(); len(others) > 0 {
		c.conn.moveTo(others[rand.IntN(len(others))])
	}
}

// others are all known brokers but the one that answered last, the configured ones in front.
func (c *Cluster) others() []endpoint {
	var found []endpoint
	seen := map[string]bool{c.Broker(): true}
	add := func(broker endpoint) {
		if !seen[broker.addr] {
			seen[broker.addr] = true
			found = append(found, broker)
		}
	}
	for _, addr := range c.cfg.Brokers {
		add(endpoint{addr: addr})
	}
	for _, id := range slices.Sorted(maps.Keys(c.brokers)) {
		add(c.brokers[id])
	}
	return found
}

// advertised returns the endpoint for an address in the connected broker's answer.
func (c *Cluster) advertised(host string, port int32) endpoint {
	addr := net.JoinHostPort(host, strconv.Itoa(int(port)))
	if slices.Contains(c.cfg.Brokers, addr) {
		return endpoint{addr: addr}
	}
	// Name a configured broker, which the user knows.
	origin := cmp.Or(c.conn.broker.advertisedBy, c.Broker())
	return endpoint{addr: addr, advertisedBy: origin}
}

// metadata asks whichever broker answers first, and stays connected to that one.
func (c *Cluster) metadata(ctx context.Context, topics ...string) (*metadata.Response, error) {
	request := &metadata.Request{
		TopicNames:                       append([]string{}, topics...), // nil would ask for all
		IncludeTopicAuthorizedOperations: true,
	}
	candidates := []*connection{c.conn}
	for _, broker := range c.others() {
		candidates = append(candidates, &connection{cfg: c.cfg, broker: broker})
	}
	answers := make([]*metadata.Response, len(candidates))
	ask := func(ctx context.Context, i int) error {
		answer, err := call[*metadata.Response](ctx, candidates[i], request)
		if err != nil {
			return candidates[i].diagnoseHangUp(ctx, request, err)
		}
		if len(answer.Topics) != len(topics) {
			return errMalformed
		}
		answers[i] = answer
		return nil
	}
	winner, err := firstToSucceed(ctx, len(candidates), ask, c.cfg.isFinal)
	for i, candidate := range candidates {
		if i != winner {
			candidate.close()
		}
	}
	if err != nil {
		return nil, err
	}

	answer := answers[winner]
	c.conn = candidates[winner]
	c.controller = answer.ControllerID
	c.brokers = map[int32]endpoint{}
	for _, broker := range answer.Brokers {
		c.brokers[broker.NodeID] = c.advertised(broker.Host, broker.Port)
	}
	return answer, nil
}

// firstToSucceed starts n attempts, each when the one before has failed or is slow.
// It returns the number of the first that succeeds, or -1. A final error ends them all.
func firstToSucceed(ctx context.Context, n int, attempt func(context.Context, int) error, isFinal func(error) bool) (int, error) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	errs := make([]error, n)
	ended := make(chan int, n)
	var started, failed int
	for failed < n {
		var slow <-chan time.Time
		if started < n {
			i := started
			started++
			slow = time.After(nextBrokerDelay)
			running.Go(func() {
				errs[i] = attempt(ctx, i)
				ended <- i
			})
		}
		select {
		case <-slow:
		case i := <-ended:
			if errs[i] == nil {
				return i, nil
			}
			if isFinal(errs[i]) {
				return -1, errs[i]
			}
			failed++
		}
	}
	if n > 1 {
		return -1, fmt.Errorf("none of %d brokers could be used: %w", n, errs[0])
	}
	return -1, errs[0]
}
