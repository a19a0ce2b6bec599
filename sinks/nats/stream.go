package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"iggybridge/connector"
)

// apiSubject is where JetStream takes one kind of request about the stream.
func (s *sink) apiSubject(verb string) string {
	if s.cfg.Domain != "" {
		return "$JS." + s.cfg.Domain + ".API." + verb + "." + s.names.stream
	}
	return "$JS.API." + verb + "." + s.names.stream
}

// describe asks the stream's leader for its settings and state. If a server has no
// JetStream or is cut off from it, it tries the next, so every use begins with this.
func (s *sink) describe(ctx context.Context, via *client) (*jetstream.StreamInfo, error) {
	var info *jetstream.StreamInfo
	var err, silence error
	for range via.servers {
		err = via.call(ctx, func(ctx context.Context, c *connection) (err error) {
			info, err = c.askLeader(ctx, s.names.stream)
			return err
		})
		if !mayBeCutOff(err) {
			break
		}
		if errors.Is(err, errSilent) {
			silence = err
		}
	}
	if lacksJetStream(err) && silence != nil {
		err = silence // the silent one may have it
	}
	if lacksJetStream(err) {
		return nil, connector.Refuse("JetStream does not answer (%w): enable it for the server and the account, "+
			"and check %s and any leaf node's connection to its hub", err, s.cfg.setting("DOMAIN"))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot look up %s: %w", s.names.title, err)
	}
	return info, nil
}

// describeIfAny is like describe, but returns nil and no error if there is no stream.
func (s *sink) describeIfAny(ctx context.Context, via *client) (*jetstream.StreamInfo, error) {
	info, err := s.describe(ctx, via)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	}
	return info, err
}

func (c *connection) askLeader(ctx context.Context, name string) (*jetstream.StreamInfo, error) {
	stream, err := c.js.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	info := stream.CachedInfo()
	namesLeader := info.Cluster != nil && info.Cluster.Leader != ""
	if info.Config.Replicas > 1 && !namesLeader {
		return nil, errNoLeader // a follower answered, and may lag
	}
	return info, nil
}

// clusterReplicas is how many replicas are asked for if nobody chose a number.
const clusterReplicas = 3

// blueprint is the stream to create.
func (s *sink) blueprint() jetstream.StreamConfig {
	stream := s.layout.blueprint()
	stream.Name = s.names.stream
	stream.Replicas = cmp.Or(s.cfg.Replicas, clusterReplicas)
	stream.AllowRollup = true
	return stream
}

// create fits stream to the server, and asks for it.
func (s *sink) create(ctx context.Context, c *connection, stream *jetstream.StreamConfig) error {
	hasBatches := c.atLeast(firstWithBatches)
	stream.AllowAtomicPublish = hasBatches
	stream.AllowMsgTTL = hasBatches
	_, err := c.js.CreateStream(ctx, *stream)
	if s.cfg.Replicas != 0 {
		return err
	}

	// Only JetStream knows whether it is a cluster, since this connection may be to a leaf node.
	notClustered := hasCode(err, codeNotClustered)
	// But before it says so, it looks at the account's limits, which may have no room for three replicas.
	noRoomOnLoneServer := hasCode(err, codeNoRoom, codeNoTier) && s.isLoneServer(c)
	if notClustered || noRoomOnLoneServer {
		stream.Replicas = 1
		_, err = c.js.CreateStream(ctx, *stream)
	}
	return err
}

func (s *sink) isLoneServer(c *connection) bool {
	hasJetStream, _ := c.nats.ConnectedServerJetStream()
	return hasJetStream && s.cfg.Domain == "" && c.nats.ConnectedClusterName() == ""
}
