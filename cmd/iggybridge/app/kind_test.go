package app

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"iggybridge/connector"
)

func kindWith[S any](name string) Kind {
	return NewKind(name, func(S, Instance) (connector.Sink, error) { return nil, nil })
}

func TestAKindThatCannotWorkIsNamed(t *testing.T) {
	type lake struct {
		URL string `max:"9"`
	}
	for want, kind := range map[string]Kind{
		"use lower-case letters":       kindWith[struct{}]("Lake"),
		"two kinds of sink":            kindWith[struct{}]("nats"),
		"make them a struct":           kindWith[*lake]("lake"),
		"BRIDGE_LAKE_URL: its tag max": kindWith[lake]("lake"),
	} {
		if err := vetKinds(append(slices.Clone(builtIn), kind)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("want %q, got: %v", want, err)
		}
	}
}
