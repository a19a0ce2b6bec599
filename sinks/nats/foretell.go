package nats

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// couldCreate foretells the server's answer to a request for the stream, and creates nothing.
func (s *sink) couldCreate(ctx context.Context, via *client) error {
	stream := s.blueprint()
	err := via.call(ctx, func(ctx context.Context, c *connection) error { return s.createInVain(ctx, c, &stream) })
	if !hasCode(err, codeInvalidConfig) {
		return s.explainCreate(&stream, err)
	}

	// The server would have made these checks next.
	for _, find := range []func(context.Context, *connection, *jetstream.StreamConfig) error{findOverlap, findAccountLimit} {
		err := via.call(ctx, func(ctx context.Context, c *connection) error { return find(ctx, c, &stream) })
		if errors.Is(err, nats.ErrPermissionViolation) {
			s.cfg.Logger.Warn("cannot make sure that "+s.names.title+" can be created, for lack of a permission that only check needs", "error", err)
			continue
		}
		if err != nil {
			return s.explainCreate(&stream, err)
		}
	}
	return nil
}

// createInVain stands in for a dry run, which JetStream lacks. It asks for a stream that republishes
// into itself. The server refuses that with codeInvalidConfig, but only after most of its other checks.
func (s *sink) createInVain(ctx context.Context, c *connection, stream *jetstream.StreamConfig) error {
	stream.RePublish = &jetstream.RePublish{Source: stream.Subjects[0], Destination: stream.Subjects[0]}
	if s.isLoneServer(c) {
		if s.cfg.Replicas > 1 {
			return foretold(codeNotClustered, "it is not a cluster")
		}
		stream.Replicas = 1
	}
	return s.create(ctx, c, stream)
}

func findOverlap(ctx context.Context, c *connection, stream *jetstream.StreamConfig) error {
	for _, subject := range stream.Subjects {
		owner, err := c.js.StreamNameBySubject(ctx, subject)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			continue
		}
		if err != nil {
			return err
		}
		if owner != stream.Name { // which a bridge may just have created
			return foretold(codeOverlap, "its subjects overlap with those of stream %q", owner)
		}
	}
	return nil
}

func findAccountLimit(ctx context.Context, c *connection, stream *jetstream.StreamConfig) error {
	account, err := c.js.AccountInfo(ctx)
	if err != nil {
		return err
	}
	tier := account.Tier
	countedReplicas := stream.Replicas
	if len(account.Tiers) > 0 {
		own, allowed := account.Tiers["R"+strconv.Itoa(stream.Replicas)]
		if !allowed {
			return foretold(codeNoTier, "it has no such tier")
		}
		tier = own
		countedReplicas = 1
	}

	limits := tier.Limits
	if limits.MaxStreams > 0 && tier.Streams >= limits.MaxStreams {
		return foretold(codeTooManyStreams, "the account has all of its %d streams", limits.MaxStreams)
	}
	needed := max(stream.MaxBytes*int64(countedReplicas), 1)
	left := limits.MaxStore - int64(tier.ReservedStore)
	if limits.MaxStore >= 0 && needed > left {
		return foretold(codeNoRoom, "the account has %d bytes left to reserve", left)
	}
	return nil
}

// foretold returns the error with which the server would answer.
func foretold(code jetstream.ErrorCode, format string, args ...any) error {
	return &jetstream.APIError{Code: statusBadRequest, ErrorCode: code, Description: fmt.Sprintf(format, args...)}
}
