package where

import (
	"maps"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// A prover finds a filter that no event can match, since it is constant or contradicts itself.
// It tries the values of one subject at a time, and takes all that does not follow from it to go either way. So it refuses no sound filter.
type prover struct {
	tree *ast.AST
	// plan makes a program of one part of the expression.
	plan func(*ast.AST) (cel.Program, error)
	// budget is for all the constant parts together.
	budget budget
	// contradiction is the last one that was found.
	contradiction *mistake
}

// A condition reports whether a part of a filter can give the wanted result, if a guess is right.
type condition func(g guess, wanted bool) bool

func eitherWay(guess, bool) bool { return true }

func always(result bool) condition {
	return func(_ guess, wanted bool) bool { return wanted == result }
}

// checkCanMatch returns the cause if the whole filter is never true.
func (p *prover) checkCanMatch(variables map[string]shape) mistakes {
	whole := p.tree.Expr()
	asksForNoticesAlone := isLiteral(whole) // nobody writes a bare false by mistake
	switch {
	case asksForNoticesAlone || p.canHold(whole, variables):
		return nil
	case p.contradiction != nil:
		return mistakes{*p.contradiction}
	}
	return mistakes{mistakeAt(p.tree, whole.ID(), neverTrue,
		`it can never match, since it is false whatever the event: replace the constant with a comparison such as action == "deleted", `+
			"or write just false to get only the notices")}
}

// canHold is given the shapes of the variables. In a loop it has none, since the loop's own may hide one.
func (p *prover) canHold(e ast.Expr, variables map[string]shape) bool {
	if e.AsCall().FunctionName() == operators.LogicalOr {
		return slices.ContainsFunc(e.AsCall().Args(), func(side ast.Expr) bool { return p.canHold(side, variables) })
	}
	compared := subjects{}
	c := p.conditionOf(e, compared)
	if !c(guess{}, true) {
		return false
	}
	for _, subject := range slices.Sorted(maps.Keys(compared)) {
		guesses := guessesOf(subject, variables[subject], compared[subject])
		if !slices.ContainsFunc(guesses, func(g guess) bool { return c(g, true) }) {
			p.contradiction = new(mistakeAt(p.tree, e.ID(), neverTrue,
				"it can never match, since no value of %.64s meets all the conditions at once: join alternatives with ||, not &&", subject))
			return false
		}
	}
	inLoop := variables == nil
	return inLoop || p.canHoldAcrossFields(e, c, variables)
}

// canHoldAcrossFields tries each deciding field, named in the filter or not, with what it implies for the others.
func (p *prover) canHoldAcrossFields(e ast.Expr, c condition, variables map[string]shape) bool {
	for _, field := range decidingFields {
		holdsFor := func(value string) bool {
			return c(guess{subject: field.name, value: types.String(value), implies: field.implies(value)}, true)
		}
		if !slices.ContainsFunc(variables[field.name][0].texts, holdsFor) {
			p.contradiction = new(mistakeAt(p.tree, e.ID(), neverTrue, "it can never match, since %s", field.explanation))
			return false
		}
	}
	return true
}

func (p *prover) conditionOf(e ast.Expr, compared subjects) condition {
	switch function := e.AsCall().FunctionName(); function {
	case operators.LogicalNot, operators.LogicalAnd, operators.LogicalOr, operators.Conditional:
		var parts []condition
		for _, arg := range e.AsCall().Args() {
			parts = append(parts, p.conditionOf(arg, compared))
		}
		return combine(function, parts)
	}
	if result, isConstant := p.evaluate(e).(types.Bool); isConstant {
		return always(bool(result))
	}
	test, isExists := testOfExists(e)
	switch {
	case !isExists:
		return compared.add(comparisonOf(e))
	case !p.canHold(test, nil):
		return always(false)
	}
	return needsAnElement(e.AsComprehension().IterRange())
}

// needsAnElement is the condition of the macro exists, which is false of an empty list.
func needsAnElement(list ast.Expr) condition {
	return func(g guess, wanted bool) bool {
		isEmpty := slices.Contains(g.implies.emptyLists, withoutDyn(list).AsIdent())
		return !wanted || !isEmpty
	}
}

func combine(function string, parts []condition) condition {
	return func(g guess, wanted bool) bool {
		switch function {
		case operators.LogicalNot:
			return parts[0](g, !wanted)
		case operators.Conditional:
			return parts[0](g, true) && parts[1](g, wanted) || parts[0](g, false) && parts[2](g, wanted)
		}
		needsBoth := wanted == (function == operators.LogicalAnd)
		if needsBoth {
			return parts[0](g, wanted) && parts[1](g, wanted)
		}
		return parts[0](g, wanted) || parts[1](g, wanted)
	}
}

// evaluate works out a part without an event. It returns nil for one that needs an event, or fails.
func (p *prover) evaluate(e ast.Expr) ref.Val {
	part := ast.NewCheckedAST(ast.NewAST(e, p.tree.SourceInfo()), p.tree.TypeMap(), p.tree.ReferenceMap())
	plan, err := p.plan(part)
	if err != nil {
		return nil
	}
	result, _, err := plan.Eval(map[string]any{budgetName: &p.budget})
	if err != nil {
		return nil
	}
	return result
}

// testOfExists returns what the macro exists asks of each element. No other loop joins its rounds with ||.
func testOfExists(e ast.Expr) (test ast.Expr, found bool) {
	if e.Kind() != ast.ComprehensionKind {
		return nil, false
	}
	step := e.AsComprehension().LoopStep().AsCall()
	if step.FunctionName() != operators.LogicalOr {
		return nil, false
	}
	return step.Args()[1], true
}
