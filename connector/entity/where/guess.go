package where

import (
	"cmp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/parser"
)

// A guess is one value that a [prover] tries for a subject, such as names.stream. The zero value assumes nothing.
type guess struct {
	subject string
	value   ref.Val
	// offset is -1 or 1 for a value just below or above that one, which equals no literal.
	offset types.Int
	// implies is what follows from that value for other subjects.
	implies implied
}

// about returns all that a subject can be if the guess is right, or nil if it can be anything.
func (g guess) about(subject string) []guess {
	if g.subject == subject {
		return []guess{g}
	}
	for _, list := range g.implies.emptyLists {
		if subject == "size("+list+")" || subject == list+".size()" {
			return []guess{{subject: subject, value: types.IntZero}}
		}
	}
	return guessesOfTexts(subject, g.implies.texts[subject])
}

func guessesOfTexts(subject string, texts []string) (guesses []guess) {
	for _, text := range texts {
		guesses = append(guesses, guess{subject: subject, value: types.String(text)})
	}
	return guesses
}

// guessesOf returns all the values of a subject if they are known, and otherwise one of each kind that the literals tell apart.
func guessesOf(subject string, known shape, literals []ref.Val) (guesses []guess) {
	if len(known) == 1 && known[0].texts != nil {
		return guessesOfTexts(subject, known[0].texts)
	}
	for _, value := range literals {
		for _, offset := range []types.Int{-1, 0, 1} {
			guesses = append(guesses, guess{subject: subject, value: value, offset: offset})
		}
	}
	return guesses
}

// A comparison holds a subject against literals. Only "in" has more than one.
type comparison struct {
	subject  ast.Expr
	function string
	literals []ref.Val
}

// mirrored has the operators that compare, each with the one that means the same when the sides are swapped.
var mirrored = map[string]string{
	operators.Equals: operators.Equals, operators.NotEquals: operators.NotEquals,
	operators.Less: operators.Greater, operators.LessEquals: operators.GreaterEquals,
	operators.Greater: operators.Less, operators.GreaterEquals: operators.LessEquals,
}

var searches = map[string]func(text, part string) bool{
	overloads.StartsWith: strings.HasPrefix, overloads.EndsWith: strings.HasSuffix, overloads.Contains: strings.Contains,
}

// comparisonOf takes what is no comparison with literals for one with true.
func comparisonOf(e ast.Expr) comparison {
	function, sides := e.AsCall().FunctionName(), operands(e.AsCall())
	compares := mirrored[function] != ""
	switch {
	case (compares || searches[function] != nil) && isLiteral(sides[1]):
		return comparison{sides[0], function, []ref.Val{sides[1].AsLiteral()}}
	case compares && isLiteral(sides[0]):
		return comparison{sides[1], mirrored[function], []ref.Val{sides[0].AsLiteral()}}
	case function == operators.In && isListOfLiterals(sides[1]):
		c := comparison{subject: sides[0], function: function}
		for _, element := range sides[1].AsList().Elements() {
			c.literals = append(c.literals, element.AsLiteral())
		}
		return c
	}
	return comparison{e, operators.Equals, []ref.Val{types.True}}
}

func withoutDyn(e ast.Expr) ast.Expr {
	if call := e.AsCall(); call.FunctionName() == overloads.TypeConvertDyn {
		return call.Args()[0]
	}
	return e
}

func isLiteral(e ast.Expr) bool { return e.Kind() == ast.LiteralKind }

func isListOfLiterals(e ast.Expr) bool {
	elements := e.AsList().Elements()
	return len(elements) > 0 && !slices.ContainsFunc(elements, func(element ast.Expr) bool { return !isLiteral(element) })
}

// subjects has the literals with which each subject is compared. The same text is the same subject.
type subjects map[string][]ref.Val

func (s subjects) add(c comparison) condition {
	subject, err := parser.Unparse(withoutDyn(c.subject), nil)
	if err != nil { // it holds a loop
		return eitherWay
	}
	s[subject] = append(s[subject], c.literals...)
	return func(g guess, wanted bool) bool {
		possible := g.about(subject)
		return possible == nil || slices.ContainsFunc(possible, func(value guess) bool {
			result, isKnown := c.resultFor(value)
			return !isKnown || result == wanted
		})
	}
}

func (c comparison) resultFor(g guess) (result, isKnown bool) {
	if search := searches[c.function]; search != nil {
		text, isText := g.value.(types.String)
		part, _ := c.literals[0].(types.String)
		return search(string(text), string(part)), isText && g.offset == 0
	}
	equals := func(literal ref.Val) bool { return types.Equal(g.value, literal) == types.True }
	switch c.function {
	case operators.Equals, operators.In:
		return g.offset == 0 && slices.ContainsFunc(c.literals, equals), true
	case operators.NotEquals:
		return g.offset != 0 || !equals(c.literals[0]), true
	}

	ordered, isOrdered := g.value.(traits.Comparer)
	if !isOrdered {
		return false, false
	}
	order, isKnown := ordered.Compare(c.literals[0]).(types.Int)
	order = cmp.Or(order, g.offset)
	switch c.function {
	case operators.Less:
		return order < 0, isKnown
	case operators.LessEquals:
		return order <= 0, isKnown
	case operators.Greater:
		return order > 0, isKnown
	}
	return order >= 0, isKnown
}
