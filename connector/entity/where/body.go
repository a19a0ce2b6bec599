package where

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"iggybridge/connector/entity"
)

const (
	eventName  = "event"
	toJSONName = "toJSON"
)

var bodyLanguage = newLanguage(bodyVariables(), false,
	cel.Variable(eventName, objectType),
	cel.Function(toJSONName, cel.Overload("to_json", []*cel.Type{cel.DynType}, cel.StringType, cel.UnaryBinding(toJSON))),
	cel.Function("unixNano",
		cel.Overload("unix_nano_string", []*cel.Type{cel.StringType}, cel.StringType, cel.UnaryBinding(unixNano)),
		cel.Overload("unix_nano_optional", []*cel.Type{cel.OptionalType(cel.StringType)}, cel.StringType, cel.UnaryBinding(unixNano)),
	),
)

// sampleGap has only what every gap has.
const sampleGap = `{"specversion":"1.0","id":"1-gap","source":"/iggy","type":"iggy.entity.gap","time":"2026-01-01T00:00:00Z",
"datacontenttype":"application/json","logid":"00112233445566778899aabbccddeeff","epoch":"m2x7q1v9k3","seq":"1",
"data":{"reason":"expired","lost":["streams"],"resync":false,"summary":"changes may be missing, because Iggy no longer held them"}}`

// A Body is a compiled expression whose value a webhook sends in place of an event. It is safe for concurrent use.
//
// It may hold secrets, so its errors give only a place and a kind of mistake.
type Body struct{ *program }

// CompileBody returns nil for an empty expression. It is as strict as [Compile], and also refuses a body that fails on a gap.
//
// A body sees what a filter sees, and the whole CloudEvent as event. It has two more functions:
// toJSON(value) gives a value's JSON as a string, and unixNano(time) gives the nanoseconds since 1970 as a string.
func CompileBody(expression string) (*Body, error) {
	if strings.TrimSpace(expression) == "" {
		return nil, nil
	}
	compiled, wrong := bodyLanguage().compile(expression)
	if wrong != nil {
		return nil, wrong.withoutQuotes()
	}
	body := &Body{compiled}
	if _, err := body.Render([]byte(sampleGap)); err != nil {
		return nil, fmt.Errorf("%w, on a gap, which has no subject and only empty values beside its id and summary", err)
	}
	return body, nil
}

// Render returns the body's value, as JSON with sorted keys, for one encoded event of a route.
// It cannot see the fields that the route left out of a very large event.
// A nil body returns the event itself. An error begins with its place, as those of [CompileBody] do, and does not name the event.
func (b *Body) Render(cloudEvent []byte) ([]byte, error) {
	if b == nil {
		return cloudEvent, nil
	}
	// Of the fields of a change, the data of a gap has only the summary.
	var decoded struct {
		ID   string         `json:"id"`
		Data *entity.Change `json:"data"`
	}
	if json.Unmarshal(cloudEvent, &decoded) != nil || decoded.Data == nil {
		return nil, errors.New("the input is no event of a route")
	}
	input := &activation{Event: &entity.Event{ID: decoded.ID, Change: decoded.Data}, made: map[string]any{eventName: decode(cloudEvent)}}
	if decoded.Data.Actor != nil {
		input.username = decoded.Data.Actor.Username
	}
	value, _, err := b.plan.Eval(input)
	if err != nil {
		return nil, b.failure(err)
	}
	if room := int64(maxSteps / escapingFactor); weigh(value, room) > room {
		return nil, b.failure(errTooCostly)
	}
	encoded, err := encode(value)
	if err != nil {
		return nil, b.failure(err)
	}
	return encoded, nil
}

// failure drops the text of CEL's error, which quotes keys and values.
func (b *Body) failure(err error) error {
	kind := fault("a value has the wrong type, form or size")
	switch {
	case errors.Is(err, errTooCostly):
		kind = tooCostly
	case errors.Is(err, errNoJSON):
		kind = fault(errNoJSON.Error())
	case strings.HasPrefix(err.Error(), "no such key"): // CEL does not export its type
		kind = "a field is missing (allow for that with has(x.y) or x.?y)"
	}
	return mistakes{{at: placeOfError(b.source, err), fault: kind}}.withoutQuotes()
}

func placeOfError(source *ast.SourceInfo, err error) common.Location {
	if failed, ok := errors.AsType[*types.Err](err); ok {
		return source.GetStartLocation(failed.NodeID())
	}
	return common.NoLocation
}

func toJSON(value ref.Val) ref.Val {
	encoded, err := encode(value)
	if err != nil {
		return types.WrapErr(err)
	}
	return types.String(encoded)
}

// unixNano takes the present for an empty optional, since a log store refuses a line with no time or an ancient one.
func unixNano(value ref.Val) ref.Val {
	if optional, ok := value.(*types.Optional); ok {
		if !optional.HasValue() {
			return nanoseconds(time.Now())
		}
		value = optional.GetValue()
	}
	text, _ := value.(types.String)
	parsed, err := time.Parse(time.RFC3339Nano, string(text))
	if err != nil {
		return types.WrapErr(err)
	}
	return nanoseconds(parsed)
}

// nanoseconds is right after the year 2262 too, where [time.Time.UnixNano] is not.
func nanoseconds(t time.Time) types.String {
	n := new(big.Int).Mul(big.NewInt(t.Unix()), big.NewInt(int64(time.Second)))
	return types.String(n.Add(n, big.NewInt(int64(t.Nanosecond()))).String())
}
