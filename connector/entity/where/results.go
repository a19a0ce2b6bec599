package where

import (
	"cmp"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
)

// resultOf returns the shape of a call's result, or nil if its type says as much.
func resultOf(function string, args []shape) shape {
	switch function {
	case overloads.TypeConvertDyn:
		return args[0]
	case overloads.TypeConvertString:
		return mapTexts(args[0], func(text string) string { return text })
	case "lowerAscii":
		return mapTexts(args[0], func(text string) string { return shiftASCII(text, 'A', 'a') })
	case "upperAscii":
		return mapTexts(args[0], func(text string) string { return shiftASCII(text, 'a', 'A') })
	case "trim":
		return mapTexts(args[0], strings.TrimSpace)
	case operators.Add:
		return sumOf(args[0], args[1])
	case operators.Conditional:
		if args[1].hasLiteral() && args[2].hasLiteral() {
			return union(args[1], args[2])
		}
		return union(args[1].asDefault(), args[2].asDefault())
	case "optional.of", "optional.ofNonZeroValue":
		return optionalOf(args[0])
	case "optional.none":
		return optionalOf(nil)
	case "first", "last":
		return optionalOf(args[0].inside(listClass))
	case "or":
		return union(args...)
	case "value":
		return args[0].inside(optionalClass)
	case "orValue":
		return union(args[0].inside(optionalClass), args[1].asDefault())
	}
	return nil
}

// unwrapped puts the values of optionals in their place.
func unwrapped(s shape) shape {
	var parts []shape
	for _, f := range s {
		if f.class == optionalClass {
			parts = append(parts, f.elements)
		} else {
			parts = append(parts, shape{f})
		}
	}
	return union(parts...)
}

func shiftASCII(text string, from, to rune) string {
	return strings.Map(func(r rune) rune {
		if from <= r && r < from+26 {
			return r - from + to
		}
		return r
	}, text)
}

func mapTexts(s shape, change func(string) string) (changed shape) {
	for _, f := range s {
		if f.texts == nil {
			return anyText
		}
		next := &form{class: textClass, name: f.name, literal: f.literal, owners: f.owners}
		for _, text := range f.texts {
			next.texts = append(next.texts, change(text))
		}
		changed = append(changed, next)
	}
	return changed
}

// sumOf follows joined lists, and joined texts such as group + "." + action while they are few and short.
func sumOf(a, b shape) shape {
	const mostTexts, longestText = 200, 64
	if len(a) > 0 && a[0].class == listClass && len(b) > 0 && b[0].class == listClass {
		if a.mayBe(textClass, numberClass, otherClass) {
			return nil
		}
		return listOf(union(a.inside(listClass), b.inside(listClass)))
	}
	if len(a) != 1 || len(b) != 1 {
		return nil
	}
	left, right := a[0], b[0]
	if count := len(left.texts) * len(right.texts); count == 0 || count > mostTexts {
		return nil
	}
	sum := &form{class: textClass}
	if cmp.Or(left.name, right.name) != "" {
		sum.name = "the joined text"
	} else if right.literal != 0 {
		sum.literal = left.literal
	}
	for _, head := range left.texts {
		for _, tail := range right.texts {
			if len(head)+len(tail) > longestText {
				return nil
			}
			sum.texts = append(sum.texts, head+tail)
		}
	}
	return shape{sum}
}
