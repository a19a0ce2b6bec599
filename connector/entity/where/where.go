// Package where selects entity events with a CEL expression, and makes the body
// of a webhook's request with another. It is a package of its own so that Go
// consumers of the fold do not link CEL.
//
// An expression that cannot work is refused when it is compiled, since a route
// with such a filter would be ready and silent. Compiling and evaluating are
// both bounded in time and memory.
package where

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"cel.dev/cel-go/common/types"

	"iggybridge/connector/entity"
	"iggybridge/connector/iggy"
)

// A Filter is a compiled expression. It is safe for concurrent use.
type Filter struct {
	*program
	fingerprint string
}

var filterLanguage = newLanguage(filterVariables(), true)

// Compile returns nil for an empty expression. Its error is one line, and names the place of each mistake.
func Compile(expression string) (*Filter, error) {
	if strings.TrimSpace(expression) == "" {
		return nil, nil
	}
	compiled, wrong := filterLanguage().compile(expression)
	if wrong != nil {
		return nil, wrong.inFull()
	}
	sum := sha256.Sum256([]byte(expression))
	return &Filter{compiled, hex.EncodeToString(sum[:8])}, nil
}

// Fingerprint tells one expression from another without repeating it. It is empty for a nil filter.
func (f *Filter) Fingerprint() string {
	if f == nil {
		return ""
	}
	return f.fingerprint
}

// CheckGroups returns an error, with the cure, if f cannot work on a feed that carries only these groups.
// A filter that merely leaves out what the feed lacks is sound, and so is a nil one.
func (f *Filter) CheckGroups(carried iggy.Groups) error {
	if f == nil {
		return nil
	}
	for _, n := range f.needs {
		if !carried.Has(n.group) {
			return fmt.Errorf("the expression %s, but the feed does not carry %s: add %[2]s to the feed's BRIDGE_GROUPS, or take that out of the expression", n.reason, n.group)
		}
	}
	return nil
}

// CheckScope returns an error, with the cure, if f looks for events that the scope leaves out.
func (f *Filter) CheckScope(scope entity.Scope) error {
	if f == nil {
		return nil
	}
	anyStream := entity.Scope{Streams: scope.Streams}
	for _, n := range f.needs {
		if !anyStream.Carried().Has(n.shownBy) {
			return fmt.Errorf("the expression %s, but a choice of streams leaves out %s: select all streams, or take that out of the expression", n.reason, n.group)
		}
		if !scope.Carried().Has(n.shownBy) {
			return fmt.Errorf("the expression %s, but the chosen groups leave out %s: add %[2]s to them, or take that out of the expression", n.reason, n.group)
		}
	}
	return nil
}

// Match reports whether e is selected. A nil filter selects everything, and
// every filter selects notices. An event on which the expression fails does not match.
// If a loss hides the actor's name, a match with any that it may have selects the event.
func (f *Filter) Match(e *entity.Event) (bool, error) {
	if f == nil || e.Change == nil {
		return true, nil
	}
	var failure error
	for _, username := range e.Change.Actor.PossibleNames() {
		matched, err := f.matchAs(e, username)
		if matched {
			return true, nil
		}
		failure = cmp.Or(failure, err)
	}
	return false, failure
}

func (f *Filter) matchAs(e *entity.Event, username string) (bool, error) {
	result, _, err := f.plan.Eval(&activation{Event: e, username: username})
	if err != nil {
		return false, fmt.Errorf("the expression fails on event %s: %.200q", e.ID, err.Error()) // it may hold a name
	}
	matched, ok := result.(types.Bool)
	if !ok {
		return false, fmt.Errorf("the expression gives a %s on event %s, not true or false", result.Type().TypeName(), e.ID)
	}
	return bool(matched), nil
}
