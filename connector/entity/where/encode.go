package where

import (
	"bytes"
	"encoding/json"
	"errors"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

var errNoJSON = errors.New("a value has no JSON form: it is a type, an endless number, or a map with a key that is no string")

// encode does not use CEL's own conversion, which turns large whole numbers into strings.
func encode(value ref.Val) ([]byte, error) {
	plain, err := plainValue(value)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(plain) != nil {
		return nil, errNoJSON
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}

func plainValue(value ref.Val) (any, error) {
	switch value := value.(type) {
	case types.Null:
		return nil, nil
	case types.Bool, types.Int, types.Uint, types.Double, types.String, types.Bytes:
		return value.Value(), nil
	case types.Timestamp, types.Duration:
		return value.ConvertToType(types.StringType).Value(), nil
	case *types.Optional:
		if !value.HasValue() {
			return nil, nil
		}
		return plainValue(value.GetValue())
	case traits.Mapper:
		return plainMap(value)
	case traits.Lister:
		return plainList(value)
	}
	return nil, errNoJSON
}

func plainMap(value traits.Mapper) (map[string]any, error) {
	members := map[string]any{}
	for keys := value.Iterator(); keys.HasNext() == types.True; {
		key, isText := keys.Next().(types.String)
		if !isText {
			return nil, errNoJSON
		}
		member, err := plainValue(value.Get(key))
		if err != nil {
			return nil, err
		}
		members[string(key)] = member
	}
	return members, nil
}

func plainList(value traits.Lister) ([]any, error) {
	elements := []any{}
	for next := value.Iterator(); next.HasNext() == types.True; {
		element, err := plainValue(next.Next())
		if err != nil {
			return nil, err
		}
		elements = append(elements, element)
	}
	return elements, nil
}
