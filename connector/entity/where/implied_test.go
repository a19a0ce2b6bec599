package where_test

import (
	"fmt"
	"strings"
	"testing"

	"iggybridge/connector/entity"
	"iggybridge/connector/entity/where"
	"iggybridge/connector/event"
	"iggybridge/internal/test/feedtest"
)

func TestAFilterThatDescribesARealEventIsAccepted(t *testing.T) {
	described := map[string]*entity.Event{}
	note := func(e *entity.Event) error {
		if e.Change != nil {
			described[describe(e.Change)] = e
		}
		return nil
	}
	for seed := range uint64(3) {
		folds := []*entity.Fold{entity.NewFold(entity.Scope{}), entity.NewFold(entity.Scope{Streams: []string{"*a*"}})}
		for _, body := range feedtest.Eventful(t, seed).Events() {
			e, err := event.Decode(body)
			if err != nil {
				t.Fatal(err)
			}
			for _, fold := range folds {
				_ = fold.Apply(e, note) // the feed has mishaps, past which the fold goes on
			}
		}
	}
	if len(described) < 50 {
		t.Errorf("the feeds have only %d sorts of event", len(described))
	}
	for expression, e := range described {
		filter, err := where.Compile(expression)
		if err != nil {
			t.Errorf("%s: %v", expression, err)
			continue
		}
		if matched, err := filter.Match(e); !matched {
			t.Errorf("%s does not match its event: %v", expression, err)
		}
	}
}

// describe writes a filter that asks for everything that a change has.
func describe(c *entity.Change) string {
	conditions := []string{fmt.Sprintf("group == %q && action == %q && cause == %q && kind == %q", c.Group, c.Action, c.Cause, c.Kind)}
	ask := func(condition string, holds bool) {
		if holds {
			conditions = append(conditions, condition)
		}
	}
	ask(`names.stream != ""`, c.Names.Stream != "")
	ask(`names.topic != ""`, c.Names.Topic != "")
	ask(`names.consumer_group != ""`, c.Names.ConsumerGroup != "")
	ask(`names.user != ""`, c.Names.User != "")
	ask(`names.token != ""`, c.Names.Token != "")
	ask(`actor.username != ""`, c.Actor.PossibleNames()[0] != "")
	ask(`size(granted) > 0`, len(c.Granted) > 0)
	ask(`size(revoked) > 0`, len(c.Revoked) > 0)
	ask(`size(changes) > 0`, len(c.Changes) > 0)
	return strings.Join(conditions, " && ")
}
