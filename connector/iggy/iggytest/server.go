// Package iggytest simulates the metadata change log of an Apache Iggy cluster over HTTP, on loopback.
//
// It refuses what Iggy refuses and is as awkward as Iggy may be: pages end inside an op, history is evicted,
// ids are reused, and deletes cascade in silence. Items come from a model of the entities and never from
// the records, so [Server.State] is an independent check of any code that folds the log.
//
// As in Iggy, a topic carries all eleven of its options and a stream its encryption_key_source, defaults included.
//
// A test scripts changes through an [Actor], or has [Server.Churn] make random ones. A [Node] can be down, stale or distant.
//
// It is not a message broker, and its rings evict by count alone, never by size.
// Every method is safe for concurrent use.
package iggytest

import (
	"cmp"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"sync"
	"time"
)

// Root is the id of the user that a log's first op creates.
const Root = 0

// The credentials of root on a new server. Token is not among the entities.
const (
	Username = "iggy"
	Password = "simulated-password"
	Token    = "c2ltdWxhdGVk/YWNjZXNz+dG9rZW4="
)

// Options configure a [Server]. The zero value gives one node with Iggy's defaults.
type Options struct {
	// Seed decides the log id, the checksums and the random workload.
	Seed uint64
	// Nodes is the size of the cluster, 1 by default.
	Nodes int
	// ResourceCapacity and ActivityCapacity are how many records a node's rings hold: 65,536 and 16,384 by default.
	ResourceCapacity, ActivityCapacity int
	// FirstOp numbers the first op of a log, which creates root. It is 1 by default.
	FirstOp uint64
	// MaxPage, if positive, makes each page hold a random number of entries from 0 to MaxPage.
	MaxPage int
	// Drift is the number of random ops committed between two pages of the current state.
	Drift int
	// BehindEvery, if positive, makes a node answer behind once after every so many pages of listings that include
	// sessions, as a healthy one does while its table of clients runs ahead of its state.
	BehindEvery int
	// Now is the clock of records and login tokens, [time.Now] by default. Timestamps never go back, even if it does.
	Now func() time.Time
	// TLS, if set, makes the nodes speak HTTPS.
	TLS *tls.Config
	// BareOptions leaves the default options out of streams and topics, and stores any [Option] as it is given.
	// No real server does that. It reproduces histories that were recorded in that form.
	BareOptions bool
}

// Server is a simulated cluster: one log, and the nodes that serve it.
type Server struct {
	// Actor is root, in whose name the server's methods commit ops.
	Actor

	opts     Options
	defaults defaults
	nodes    []*Node

	mu        sync.Mutex // also guards the nodes' fields
	model     *model
	past      []History
	pageRand  *rand.Rand // apart from the model's, so that reading does not change the workload
	permitted bool
}

// Start starts a cluster whose only op has created root.
func Start(opts Options) (*Server, error) {
	if min(opts.Nodes, opts.ResourceCapacity, opts.ActivityCapacity, opts.MaxPage, opts.Drift, opts.BehindEvery) < 0 {
		return nil, errors.New("iggytest: no count in Options may be negative")
	}
	opts.FirstOp = cmp.Or(opts.FirstOp, 1)
	if opts.Now == nil {
		opts.Now = time.Now
	}
	s := &Server{
		opts:      opts,
		defaults:  newDefaults(opts),
		pageRand:  rand.New(rand.NewPCG(opts.Seed, 2)),
		permitted: true,
	}
	s.Actor = s.As(Root)
	s.startLog(rand.New(rand.NewPCG(opts.Seed, 1)), Password)
	for range cmp.Or(opts.Nodes, 1) {
		n, err := startNode(s)
		if err != nil {
			s.Close()
			return nil, err
		}
		s.nodes = append(s.nodes, n)
	}
	return s, nil
}

// Close stops every node. The log and the state can still be inspected.
func (s *Server) Close() {
	for _, n := range s.nodes {
		n.close()
	}
}

// URLs returns the base address of each node.
func (s *Server) URLs() []string {
	urls := make([]string, len(s.nodes))
	for i, n := range s.nodes {
		urls[i] = n.URL()
	}
	return urls
}

// Node returns a node, counting from 0.
func (s *Server) Node(i int) *Node { return s.nodes[i] }

// LogID returns the id of the present log, as 32 hex digits.
func (s *Server) LogID() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.model.log.id.String()
}

// HeadOp returns the last committed op, which may have left no record.
func (s *Server) HeadOp() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.model.log.head
}

// SetPassword changes the password of root, which revokes its logins.
func (s *Server) SetPassword(password string) { s.ChangePassword(Root, password) }

// SetPermitted grants or withdraws everybody's permission to read the log, and leaves no record. Logins work either way.
func (s *Server) SetPermitted(permitted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.permitted = permitted
}

func (s *Server) startLog(rng *rand.Rand, password string) {
	m := newModel(rng, s.defaults)
	s.model = m
	s.beginOp()
	m.op.actor = ""
	m.lastUserAt = m.op.timestamp
	m.setUser("user_created", user{
		userRef:     userRef{Root, m.lastUserAt},
		name:        Username,
		active:      true,
		permissions: permissions{root: everyFlag},
		password:    password,
		passwordOp:  m.log.head,
	})
}

func (s *Server) beginOp() {
	op := max(s.model.log.head+1, s.opts.FirstOp)
	now := max(s.opts.Now().UnixMicro(), 0)
	s.model.begin(op, uint64(now))
}
