package where

import (
	"bytes"
	"encoding/json"
	"strconv"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"

	"iggybridge/connector/entity"
	"iggybridge/connector/iggy"
)

// A variable is a field of an event as CEL sees it, which is as untyped values. [changeFields] says what they hold.
type variable struct {
	declared *cel.Type
	value    func(e *activation) any
}

var (
	objectType = cel.MapType(cel.StringType, cel.DynType)
	listType   = cel.ListType(objectType)
)

var variables = map[string]variable{
	"id":      {cel.StringType, func(e *activation) any { return e.ID }},
	"group":   {cel.StringType, func(e *activation) any { return e.Change.Group }},
	"action":  {cel.StringType, func(e *activation) any { return string(e.Change.Action) }},
	"cause":   {cel.StringType, func(e *activation) any { return string(e.Change.Cause) }},
	"kind":    {cel.StringType, func(e *activation) any { return e.Change.Kind }},
	"summary": {cel.StringType, func(e *activation) any { return e.Change.Summary }},
	"exact":   {cel.BoolType, func(e *activation) any { return e.Change.Exact }},
	// An op is dynamic so that it can be compared with 5 as well as with 5u.
	"op":      {cel.DynType, func(e *activation) any { return number(strconv.FormatUint(e.Change.Op, 10)) }},
	"before":  {cel.DynType, func(e *activation) any { return decode(e.Change.Before) }},
	"after":   {cel.DynType, func(e *activation) any { return decode(e.Change.After) }},
	"record":  {cel.DynType, func(e *activation) any { return decode(e.Change.Record) }},
	"changes": {listType, func(e *activation) any { return list(e.Change.Changes) }},
	"granted": {listType, func(e *activation) any { return list(e.Change.Granted) }},
	"revoked": {listType, func(e *activation) any { return list(e.Change.Revoked) }},
	"removed": {cel.MapType(cel.StringType, cel.IntType), removed},
	"actor":   {objectType, actor},
	"names":   {cel.MapType(cel.StringType, cel.StringType), names},
}

func removed(e *activation) any {
	counts := map[string]int{}
	for _, group := range iggy.Known.Names() {
		counts[group] = e.Change.Removed[group]
	}
	return counts
}

func actor(e *activation) any {
	if a := e.Change.Actor; a != nil {
		return map[string]any{"user_id": int64(a.UserID), "username": e.username}
	}
	return map[string]any{"username": ""}
}

func names(e *activation) any {
	n := e.Change.Names
	return map[string]string{"stream": n.Stream, "topic": n.Topic, "consumer_group": n.ConsumerGroup, "user": n.User, "token": n.Token}
}

func list[T entity.Difference | entity.Grant](elements []T) any {
	if len(elements) == 0 {
		return []any{}
	}
	raw, _ := json.Marshal(elements) // they hold valid JSON
	return decode(raw)
}

func decode(raw []byte) any {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil || value == nil {
		return types.NullValue
	}
	return withIntegers(value)
}

// withIntegers keeps every digit of a whole number, where a float would not.
func withIntegers(value any) any {
	switch value := value.(type) {
	case json.Number:
		return number(string(value))
	case []any:
		for i := range value {
			value[i] = withIntegers(value[i])
		}
	case map[string]any:
		for key := range value {
			value[key] = withIntegers(value[key])
		}
	}
	return value
}

func number(digits string) any {
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return n
	}
	if n, err := strconv.ParseUint(digits, 10, 64); err == nil {
		return n
	}
	n, _ := strconv.ParseFloat(digits, 64) // one that is too large is infinite
	return n
}

// An activation is the state of one evaluation. It makes only the values that an expression asks for, and each once.
type activation struct {
	*entity.Event
	// username is the one that the actor is taken to have.
	username string
	made     map[string]any
	budget   budget
}

func (a *activation) Parent() cel.Activation { return nil }

func (a *activation) ResolveName(name string) (any, bool) {
	if name == budgetName {
		return &a.budget, true
	}
	v, known := variables[name]
	if v.declared == cel.StringType { // which is quicker to fetch than to remember
		return v.value(a), true
	}
	if value, made := a.made[name]; made {
		return value, true
	}
	if !known {
		return nil, false
	}
	if a.made == nil {
		a.made = map[string]any{}
	}
	a.made[name] = v.value(a)
	return a.made[name], true
}
