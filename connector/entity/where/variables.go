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

// A variable is a field of an event as CEL sees it, which is as untyped values.
type variable struct {
	declared *cel.Type
	value    func(e *activation) any
	// fields lists the keys of a map that can have no others.
	fields []string
}

var (
	objectType = cel.MapType(cel.StringType, cel.DynType)
	listType   = cel.ListType(objectType)
)

var variables = map[string]variable{
	"id":      {declared: cel.StringType, value: func(e *activation) any { return e.ID }},
	"group":   {declared: cel.StringType, value: func(e *activation) any { return e.Change.Group }},
	"action":  {declared: cel.StringType, value: func(e *activation) any { return string(e.Change.Action) }},
	"cause":   {declared: cel.StringType, value: func(e *activation) any { return string(e.Change.Cause) }},
	"kind":    {declared: cel.StringType, value: func(e *activation) any { return e.Change.Kind }},
	"summary": {declared: cel.StringType, value: func(e *activation) any { return e.Change.Summary }},
	"exact":   {declared: cel.BoolType, value: func(e *activation) any { return e.Change.Exact }},
	// An op is dynamic so that it can be compared with 5 as well as with 5u.
	"op":      {declared: cel.DynType, value: func(e *activation) any { return number(strconv.FormatUint(e.Change.Op, 10)) }},
	"before":  {declared: cel.DynType, value: func(e *activation) any { return decode(e.Change.Before) }},
	"after":   {declared: cel.DynType, value: func(e *activation) any { return decode(e.Change.After) }},
	"record":  {declared: cel.DynType, value: func(e *activation) any { return decode(e.Change.Record) }},
	"changes": {declared: listType, value: func(e *activation) any { return list(e.Change.Changes) }},
	"granted": {declared: listType, value: func(e *activation) any { return list(e.Change.Granted) }},
	"revoked": {declared: listType, value: func(e *activation) any { return list(e.Change.Revoked) }},
	"removed": {cel.MapType(cel.StringType, cel.IntType), func(e *activation) any { return e.Change.Removed }, iggy.Known.Names()},
	"actor":   {objectType, actor, []string{"user_id", "username"}},
	"names":   {cel.MapType(cel.StringType, cel.StringType), names, []string{"stream", "topic", "consumer_group", "user", "token"}},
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

// An activation makes only the values that an expression asks for, and each once.
type activation struct {
	*entity.Event
	// username is the one that the actor is taken to have.
	username string
	made     map[string]any
}

func (a *activation) Parent() cel.Activation { return nil }

func (a *activation) ResolveName(name string) (any, bool) {
	v, known := variables[name]
	if v.declared == cel.StringType { // which is quicker to fetch than to remember
		return v.value(a), true
	}
	if _, made := a.made[name]; known && !made {
		if a.made == nil {
			a.made = map[string]any{}
		}
		a.made[name] = v.value(a)
	}
	return a.made[name], known
}
