package testbed

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"sync/atomic"
)

// Split cuts node i of a cluster off from the other two, while clients still reach all three.
// No connection is closed: bytes between the two sides wait until heal is called.
func (n *NATSServer) Split(i int) (heal func()) {
	var peerProxies []*Proxy
	for _, node := range n.nodes {
		peerProxies = append(peerProxies, node.peerProxy)
	}
	name := fmt.Appendf(nil, `"server_name":%q`, n.nodes[i].options.ServerName)
	return isolate(peerProxies, i, func(greeting []byte) bool { return bytes.Contains(greeting, name) })
}

// Split is like [NATSServer.Split], for broker i and the controller in its process.
func (k *KafkaServer) Split(i int) (heal func()) {
	var brokers, controllers []*Proxy
	for _, node := range k.nodes {
		brokers = append(brokers, node.peerProxy)
		controllers = append(controllers, node.controllerProxy)
	}
	isFrom := func(greeting []byte) bool { return kafkaNodeOf(greeting) == strconv.Itoa(i) }
	healBrokers := isolate(brokers, i, isFrom)
	healControllers := isolate(controllers, i, isFrom)
	return func() {
		healControllers()
		healBrokers()
	}
}

// kafkaClientID finds the node in the names that its clients use, such as "broker-1-fetcher-0" and "raft-client-1".
var kafkaClientID = regexp.MustCompile(`\d+`)

// kafkaNodeOf reads the client id, which follows a request's size, key, version and correlation id.
func kafkaNodeOf(request []byte) string {
	const lengthAt, idAt = 12, 14
	if len(request) < idAt {
		return ""
	}
	end := idAt + int(binary.BigEndian.Uint16(request[lengthAt:]))
	return string(kafkaClientID.Find(request[idAt:min(end, len(request))]))
}

// isolate holds up what passes between node i and the others. Each proxy is the way to one node.
func isolate(proxies []*Proxy, i int, isFrom func(greeting []byte) bool) (heal func()) {
	healed := make(chan struct{})
	for j, proxy := range proxies {
		proxy.split.Store(&split{healed: healed, crosses: func(greeting []byte) bool { return isFrom(greeting) != (i == j) }})
	}
	return func() { close(healed) }
}

type split struct {
	// crosses tells by a connection's first bytes whether it joins the two sides.
	crosses func(greeting []byte) bool
	healed  chan struct{}
}

// A greeting is the first bytes that a client has sent.
type greeting struct{ bytes atomic.Pointer[[]byte] }

func (g *greeting) get() []byte {
	if b := g.bytes.Load(); b != nil {
		return *b
	}
	return nil
}

func (g *greeting) Write(b []byte) (int, error) {
	const kept = 2 << 10
	if known := g.get(); len(known) < kept {
		g.bytes.Store(new(append(bytes.Clone(known), b[:min(len(b), kept)]...)))
	}
	return len(b), nil
}

// A gate is one direction of a connection, which a split may hold up.
type gate struct {
	ctx      context.Context
	proxy    *Proxy
	greeting *greeting
	to       io.Writer
}

func (g gate) Write(b []byte) (int, error) {
	if s := g.proxy.split.Load(); s != nil && !isClosed(s.healed) && s.crosses(g.greeting.get()) {
		select {
		case <-s.healed:
		case <-g.ctx.Done():
			return 0, g.ctx.Err()
		}
	}
	return g.to.Write(b)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
