package where

import (
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

const (
	bytesPerStep = 16
	// escapingFactor is for writing a value as text, in which it may grow.
	escapingFactor = 4
	// floatSteps allows for the 309 digits that format may write.
	floatSteps = 8
	// timeZoneSteps is for reading a zone's file.
	timeZoneSteps = 200
	// patternByteSteps is for compiling a regular expression, where one class that ignores case can take a millisecond.
	patternByteSteps = 2000
)

// errTooCostly is of the type that CEL recovers from a panic, and that no || can swallow.
var errTooCostly = interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded, Message: string(tooCostly)}

// A budget bounds the time and the memory of one evaluation. A step is one operation, one element, or 16 bytes of text.
// It is charged before a call. CEL's own cost limit is charged after, by when one replace can have taken gigabytes.
type budget struct {
	spent int64
	// patterns are the regular expressions that were put together during this evaluation.
	patterns map[string]pattern
}

func (b *budget) spend(steps int64) {
	b.spent += steps
	if b.spent > maxSteps {
		panic(errTooCostly)
	}
}

// spendOn charges for reading a value so many times.
func (b *budget) spendOn(value ref.Val, times int64) {
	b.spend(times * weigh(value, maxSteps-b.spent))
}

// weigh returns the steps that it takes to read all of a value, but stops counting once they exceed room.
func weigh(value ref.Val, room int64) int64 {
	steps := int64(1)
	switch value := value.(type) {
	case types.String:
		steps += int64(len(value)) / bytesPerStep
	case types.Bytes:
		steps += int64(len(value)) / bytesPerStep
	case types.Double:
		steps = floatSteps
	case *types.Err:
		steps += int64(len(value.Error())) / bytesPerStep
	case *types.Optional:
		if value.HasValue() {
			steps += weigh(value.GetValue(), room)
		}
	case traits.Mapper:
		for keys := value.Iterator(); steps <= room && keys.HasNext() == types.True; {
			key := keys.Next()
			steps += weigh(key, room-steps) + weigh(value.Get(key), room-steps)
		}
	case traits.Lister:
		for elements := value.Iterator(); steps <= room && elements.HasNext() == types.True; {
			steps += weigh(elements.Next(), room-steps)
		}
	}
	return steps
}

// spendOnCall charges for what a call reads and for what it may make. For most, that is the size of the arguments.
func (b *budget) spendOnCall(function string, args []ref.Val) {
	if readsLittle(function, args) {
		return
	}
	times := int64(1)
	switch function {
	case "format", "strings.quote", toJSONName:
		times = escapingFactor
	case operators.In:
		if _, isMap := args[1].(traits.Mapper); isMap {
			args = args[:1]
		} else if isCollection(args[0]) {
			b.spendOn(args[0], length(args[1]))
		}
	}
	for _, arg := range args {
		b.spendOn(arg, times)
	}
	if len(args) >= 2 {
		b.spend(extraSteps(function, args))
	}
}

// readsLittle is true of the calls that ordinary loops make on large values, at no cost.
func readsLittle(function string, args []ref.Val) bool {
	switch function {
	case overloads.Size, overloads.TypeConvertDyn:
		return isCollection(args[0])
	case operators.Add:
		_, appends := args[0].(traits.MutableLister) // as map and filter do, with an element that is paid for
		return appends
	case operators.Equals, operators.NotEquals:
		hasCollection := isCollection(args[0]) || isCollection(args[1])
		return hasCollection && length(args[0]) != length(args[1])
	}
	return false
}

// extraSteps is for the calls whose work can be far more than the size of their arguments.
func extraSteps(function string, args []ref.Val) int64 {
	first, _ := args[0].(types.String)
	second, _ := args[1].(types.String)
	switch function {
	case "replace":
		return int64(strings.Count(string(first), string(second))) * length(args[2]) / bytesPerStep
	case "split":
		return int64(strings.Count(string(first), string(second)))
	case "join":
		return length(args[0]) * length(second) / bytesPerStep
	case "indexOf", "lastIndexOf", overloads.Contains:
		return length(first) * length(second) / (4 * bytesPerStep)
	}
	if strings.HasPrefix(function, "get") { // getHours and the like, with a time zone
		return timeZoneSteps
	}
	return 0
}

// length counts the bytes of a text, or the elements of a list or map.
func length(value ref.Val) int64 {
	if text, isText := value.(types.String); isText {
		return int64(len(text))
	}
	if isCollection(value) {
		size, _ := value.(traits.Sizer).Size().(types.Int)
		return int64(size)
	}
	return 0
}

func isCollection(value ref.Val) bool {
	return value.Type() == types.ListType || value.Type() == types.MapType
}
