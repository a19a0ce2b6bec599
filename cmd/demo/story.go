package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"iggybridge/connector"
	"iggybridge/connector/consumer"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/pipeline"
	"iggybridge/connector/route"
)

// retained is how many records the simulated server keeps. A real one keeps 65,536.
const retained = 4

// A story plays the server's users, and the consumer.
type story struct {
	out      io.Writer
	server   *iggytest.Server
	broker   *broker
	bridge   *bridge
	messages chan []byte
	mirror   consumer.Mirror
}

func tellStory(ctx context.Context, out io.Writer, broker *broker) error {
	server, err := iggytest.Start(iggytest.Options{ResourceCapacity: retained})
	if err != nil {
		return err
	}
	defer server.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &story{out: out, server: server, broker: broker, messages: make(chan []byte)}
	go s.subscribe(ctx)
	consumer.Watch(&s.mirror, consumer.Callbacks[consumer.Topic]{
		Added:   func(t consumer.Topic) { s.say("        mirror: topic %q was added", t.Name) },
		Deleted: func(t consumer.Topic) { s.say("        mirror: topic %q was deleted", t.Name) },
	})

	err = s.tell(ctx)
	return errors.Join(err, s.bridge.stop())
}

func (s *story) tell(ctx context.Context) error {
	s.say("1. Iggy has a stream with a topic. The bridge starts, and publishes a snapshot.")
	root := s.server.As(iggytest.Root)
	deployerID := root.CreateUser("deployer", iggytest.Global("manage_streams"))
	deployer := s.server.As(deployerID)
	shop := deployer.CreateStream("shop")
	deployer.CreateTopic(shop, "orders", 3)
	if err := s.startBridge(ctx); err != nil {
		return err
	}

	s.say("\n2. Changes arrive as they happen.")
	legacy := deployer.CreateStream("legacy")
	deployer.CreateTopic(legacy, "faxes", 1)
	if err := s.consume(); err != nil {
		return err
	}
	if err := s.bridge.stop(); err != nil {
		return err
	}

	s.say("\n3. The bridge is down. The stream \"legacy\" is deleted, and Iggy's log moves past that record.")
	deployer.DeleteStream(legacy)
	for range retained {
		visitor := s.server.CreateUser("visitor")
		s.server.DeleteUser(visitor)
	}

	s.say("\n4. The bridge returns. It rescues the records that are left, says what was lost, and rebuilds.")
	if err := s.startBridge(ctx); err != nil {
		return err
	}
	if err := s.compare(); err != nil {
		return err
	}
	return s.retell(ctx)
}

func (s *story) say(format string, args ...any) { fmt.Fprintf(s.out, format+"\n", args...) }

func (s *story) startBridge(ctx context.Context) (err error) {
	s.bridge, err = startBridge(ctx, s.broker.events, sourceOf(s.server), pipeline.Config{Logger: quiet})
	if err != nil {
		return err
	}
	return s.consume()
}

func (s *story) subscribe(ctx context.Context) {
	defer close(s.messages)
	_ = s.broker.events.Scan(ctx, true, func(m connector.Message) error { // consume reports the end
		select {
		case s.messages <- m.Body:
		case <-ctx.Done():
		}
		return nil
	})
}

// consume reads the feed until the mirror has reached the server's last op.
func (s *story) consume() error {
	for !s.mirror.Current() || s.mirror.View().Op() < s.server.HeadOp() {
		select {
		case message, open := <-s.messages:
			if !open {
				return errors.New("the consumer lost its subscription")
			}
			if err := s.show(message); err != nil {
				return err
			}
		case <-s.bridge.running.Done():
			return errStopped
		}
	}
	return nil
}

func (s *story) show(message []byte) error {
	e, err := consumer.Decode(message)
	if err != nil {
		return err
	}
	detail := e.Subject
	if e.Started != nil {
		detail = fmt.Sprintf("reason=%s lost=%s", e.Started.Reason, describeGroups(e.Started.Lost))
	} else if e.Completed != nil {
		detail = fmt.Sprintf("items=%d", e.Completed.Items)
	}
	s.say("   %.4s/%-2d %-31s %s", e.Epoch, e.Seq, strings.TrimPrefix(e.Type, event.TypePrefix), detail)
	return s.mirror.Apply(message)
}

func describeGroups(names []string) string {
	switch len(names) {
	case 0:
		return "none"
	case len(iggy.Known.Names()):
		return "all"
	}
	return strings.Join(names, ",")
}

func (s *story) compare() error {
	mirrored := map[string]consumer.Item{}
	for item := range s.mirror.View().All() {
		mirrored[item.Subject()] = item
	}
	served := map[string]consumer.Item{}
	for subject, raw := range s.server.State() {
		item, err := consumer.DecodeItem(raw)
		if err != nil {
			return err
		}
		served[subject] = item
	}
	if !reflect.DeepEqual(mirrored, served) {
		return fmt.Errorf("the mirror holds %v, but the server %v", mirrored, served)
	}
	s.say("\n5. The consumer's mirror equals the server: %d entities at op %d.", len(served), s.server.HeadOp())
	return nil
}

// retell lets a route read the feed from its first snapshot, up to where the loss is mended.
func (s *story) retell(ctx context.Context) error {
	s.say("\n6. A route tells the same story to a webhook, in names. It needs no mirror.")
	const streamsAndTopics = `cause in ["record", "snapshot"] && group in ["streams", "topics"]`
	alerts, err := startAlerts(ctx, s.broker, route.Start{Earliest: true}, streamsAndTopics)
	if err != nil {
		return err
	}
	sawGap := false
	for {
		select {
		case e := <-alerts.received:
			if e.Gap != nil {
				sawGap = true
			}
			if e.Synced == nil {
				s.say("   %s", e.Summary())
			} else if sawGap {
				return alerts.stop()
			}
		case <-alerts.running.Done():
			if err := alerts.stop(); err != nil {
				return err
			}
			return errors.New("the route stopped")
		}
	}
}
