package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"iggybridge/connector/iggy/iggytest"
)

// A company plays the people and services of a web shop that runs on the simulated Iggy.
type company struct {
	server *iggytest.Server
	random *rand.Rand

	terraform, deployer, maria, jonas iggytest.Actor
	services                          []*service

	orders, payments, telemetry, legacy, previews uint32
	analytics, contractor                         uint32
	// branches holds the preview topics, oldest first, and lastBranch counts all that there were.
	branches   []uint32
	lastBranch int

	tracePartitions uint32
}

// The topic "traces" goes back and forth between two sizes.
const (
	fewTracePartitions  = 24
	manyTracePartitions = 32
)

// A service consumes one topic, with a changing number of clients.
type service struct {
	actor                iggytest.Actor
	stream, topic, group uint32
	clients              []iggytest.Session
}

// expiry is in microseconds, as Iggy stores it.
func expiry(days int) iggytest.Option {
	period := time.Duration(days) * 24 * time.Hour
	return iggytest.Option{Name: "message_expiry", Value: fmt.Sprint(period.Microseconds())}
}

// newCompany makes what there is before the bridge first starts, and lets some days pass between its steps.
func newCompany(server *iggytest.Server, daysPass func()) *company {
	c := &company{
		server:          server,
		random:          rand.New(rand.NewPCG(1, 2)),
		lastBranch:      400,
		tracePartitions: fewTracePartitions,
	}
	root := server.As(iggytest.Root)
	terraform := root.CreateUser("terraform", iggytest.Global("manage_streams"), iggytest.Global("manage_users"))
	c.terraform = server.As(terraform)
	maria := root.CreateUser("maria", iggytest.Global("manage_users"), iggytest.Global("read_streams"))
	c.maria = server.As(maria)

	addStream := func(name string, partitions uint32, topics ...string) uint32 {
		stream := c.terraform.CreateStream(name)
		for _, name := range topics {
			topic := c.terraform.CreateTopic(stream, name, partitions)
			c.terraform.SetTopicOptions(stream, topic, expiry(7))
		}
		daysPass()
		return stream
	}
	c.orders = addStream("orders", 12, "placed", "shipped", "returned")
	c.payments = addStream("payments", 6, "authorized", "captured", "refunded")
	c.telemetry = addStream("telemetry", c.tracePartitions, "clicks", "traces")
	c.legacy = addStream("legacy-billing", 2, "invoices", "reminders")
	c.previews = addStream("previews", 1)

	jonas := c.maria.CreateUser("jonas", iggytest.Global("manage_topics"))
	c.jonas = server.As(jonas)
	deployer := c.terraform.CreateUser("deployer", iggytest.OnStream(c.previews, "manage_topics"))
	c.deployer = server.As(deployer)
	c.terraform.CreateUser("checkout", iggytest.OnStream(c.orders, "send_messages"), iggytest.OnTopic(c.payments, 0, "send_messages"))
	daysPass()

	c.addService("warehouse", "pickers", c.orders, 0)
	c.addService("ledger", "bookkeeping", c.payments, 1)
	c.analytics = c.addService("analytics", "dashboards", c.telemetry, 0)
	return c
}

func (c *company) addService(name, groupName string, stream, topic uint32) (user uint32) {
	user = c.terraform.CreateUser(name, iggytest.OnStream(stream, "read_topics"))
	actor := c.server.As(user)
	group := actor.CreateConsumerGroup(stream, topic, groupName)
	c.services = append(c.services, &service{actor: actor, stream: stream, topic: topic, group: group})
	return user
}

// A deed is something worth asking about later.
type deed struct {
	ago time.Duration
	do  func()
}

// deeds lists them in the order of time.
func (c *company) deeds(now time.Time) []deed {
	const hour, minute = time.Hour, time.Minute
	return []deed{
		{66 * hour, func() { c.deployer.CreateToken("ci", now.AddDate(0, 3, 0).Truncate(hour)) }},
		{52 * hour, func() { c.addService("fraud-check", "scoring", c.payments, 0) }},
		{47 * hour, func() { c.jonas.SetPartitions(c.orders, 0, 24) }},
		{30 * hour, func() { c.contractor = c.maria.CreateUser("contractor", iggytest.OnStream(c.telemetry, "read_stream")) }},
		{27 * hour, func() { c.server.As(c.contractor).CreateToken("laptop", time.Time{}) }},
		{21 * hour, func() { c.maria.Grant(c.contractor, iggytest.OnStream(c.payments, "read_stream")) }},
		{18 * hour, func() { c.jonas.CreateTopic(c.payments, "disputed", 3) }},
		{outageEnds + 20*minute, func() { c.terraform.DeleteStream(c.legacy) }},
		{5 * hour, func() { c.maria.Grant(c.analytics, iggytest.OnTopic(c.payments, 2, "poll_messages")) }},
		{3 * hour, func() { c.jonas.RenameTopic(c.orders, 2, "returns") }},
		{42 * minute, func() { c.jonas.SetTopicOptions(c.payments, 1, expiry(90)) }},
		{9 * minute, func() { c.maria.Revoke(c.contractor, iggytest.OnStream(c.payments, "read_stream")) }},
		{4 * minute, func() { c.maria.SetActive(c.contractor, false) }},
	}
}

// bustle returns the chance that one more thing happens in a minute: highest in the afternoon, and lowest at night.
func bustle(at time.Time) float64 {
	hours := float64(at.UTC().Hour()) + float64(at.UTC().Minute())/60
	return 0.56 + 0.22*math.Cos((hours-14)/24*2*math.Pi)
}

// work does one everyday thing.
func (c *company) work() {
	s := c.services[c.random.IntN(len(c.services))]
	roll := c.random.IntN(20)
	switch {
	case roll < 10:
		c.addOrRemoveClient(s)
	case roll < 19:
		c.addOrRemoveBranch()
	default:
		c.resizeTraces()
	}
}

// hasRoom decides by chance whether to add one more of something: surely if there is none, and never beyond the most.
func (c *company) hasRoom(count, most int) bool { return count <= c.random.IntN(most) }

func (c *company) addOrRemoveClient(s *service) {
	const mostClients = 3
	if c.hasRoom(len(s.clients), mostClients) {
		client := s.actor.OpenSession()
		client.Join(s.stream, s.topic, s.group)
		s.clients = append(s.clients, client)
		return
	}
	s.clients[0].Logout()
	s.clients = s.clients[1:]
}

func (c *company) addOrRemoveBranch() {
	const mostBranches = 4
	if c.hasRoom(len(c.branches), mostBranches) {
		c.lastBranch++
		topic := c.deployer.CreateTopic(c.previews, fmt.Sprint("branch-", c.lastBranch), 1)
		c.branches = append(c.branches, topic)
		return
	}
	c.deployer.DeleteTopic(c.previews, c.branches[0])
	c.branches = c.branches[1:]
}

func (c *company) resizeTraces() {
	if c.tracePartitions == fewTracePartitions {
		c.tracePartitions = manyTracePartitions
	} else {
		c.tracePartitions = fewTracePartitions
	}
	c.jonas.SetPartitions(c.telemetry, 1, c.tracePartitions)
}
