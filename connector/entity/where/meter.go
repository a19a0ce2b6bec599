package where

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// budgetName is the variable through which a node finds the budget. No expression can spell it.
const budgetName = "@budget"

type node = interpreter.InterpretableV2

// A meter makes the nodes of a program charge the [budget]: each round of a loop, each call, and each list or map that is built.
// It leaves alone what takes constant time, so a filter that only compares with constants runs as it is.
type meter struct {
	overloads map[string]*functions.Overload
	patterns  map[string]pattern
	// rounds has the steps of one round of each loop, by the id of its condition.
	rounds map[int64]int64
}

func roundCosts(tree *ast.AST) map[int64]int64 {
	rounds := map[int64]int64{}
	for _, e := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.ComprehensionKind)) {
		loop := e.AsComprehension()
		rounds[loop.LoopCondition().ID()] = 1 + operations(ast.NavigateExpr(tree, loop.LoopStep()))
	}
	return rounds
}

// operations counts the nodes of e but for constants, which are made once.
func operations(e ast.NavigableExpr) (count int64) {
	if e.Kind() == ast.LiteralKind {
		return 0
	}
	for _, child := range e.Children() {
		count += operations(child)
	}
	return count + 1
}

func (m *meter) decorate(n node) (node, error) {
	if steps, isCondition := m.rounds[n.ID()]; isCondition {
		return metered{n.ID(), func(frame *interpreter.ExecutionFrame, b *budget) ref.Val {
			b.spend(steps)
			return n.Exec(frame)
		}}, nil
	}
	switch n := n.(type) {
	case interpreter.InterpretableCall:
		if !takesConstantTime(n) {
			return m.call(n), nil
		}
	case interpreter.InterpretableConstructor:
		// Building [x, x] is cheap, but doubles what a later reader has to walk.
		if slices.ContainsFunc(n.InitVals(), isComputed) {
			return metered{n.ID(), func(frame *interpreter.ExecutionFrame, b *budget) ref.Val {
				built := n.Exec(frame)
				b.spend(int64(len(n.InitVals())))
				b.spendOn(built, 1)
				return built
			}}, nil
		}
	}
	return n, nil
}

func isComputed(n node) bool { return constant(n) == nil }

func constant(n node) ref.Val {
	if c, ok := n.(interpreter.InterpretableConst); ok {
		return c.Value()
	}
	return nil
}

// isShort is true of a constant that is compared in about one step.
func isShort(value ref.Val) bool { return value != nil && weigh(value, 16) <= 16 }

func takesConstantTime(call interpreter.InterpretableCall) bool {
	args := call.Args()
	switch call.Function() {
	case operators.LogicalNot, operators.NotStrictlyFalse:
		return true
	case operators.Equals, operators.NotEquals:
		return isShort(constant(args[0])) || isShort(constant(args[1]))
	case operators.In:
		return call.OverloadID() == overloads.InList && becomesSet(constant(args[1]))
	}
	// CEL works out the conversion of a constant once.
	return overloads.IsTypeConversionFunction(call.Function()) && !isComputed(args[0])
}

// becomesSet is true of the constant lists that CEL turns into hash sets.
func becomesSet(value ref.Val) bool {
	list, isList := value.(traits.Lister)
	if !isList {
		return false
	}
	for elements := list.Iterator(); elements.HasNext() == types.True; {
		element := elements.Next()
		if !types.IsPrimitiveType(element) || element.Type() == types.BytesType {
			return false
		}
	}
	return true
}

// call takes the place of CEL's own node, which has no hook between its arguments and its function.
func (m *meter) call(call interpreter.InterpretableCall) node {
	function, inputs := call.Function(), call.Args()
	overload := m.overloads[call.OverloadID()]
	if overload == nil { // the types are known only on the event
		overload = m.overloads[function]
	}
	return metered{call.ID(), func(frame *interpreter.ExecutionFrame, b *budget) ref.Val {
		args := make([]ref.Val, len(inputs))
		for i, input := range inputs {
			args[i] = input.Exec(frame)
			if types.IsError(args[i]) {
				return args[i]
			}
		}
		b.spendOnCall(function, args)
		switch function {
		case operators.Equals:
			return types.Equal(args[0], args[1])
		case operators.NotEquals:
			return types.Bool(types.Equal(args[0], args[1]) != types.True)
		case overloads.Matches:
			return m.matches(b, args[0], args[1])
		case operators.Add:
			return flatten(invoke(function, overload, args))
		}
		return invoke(function, overload, args)
	}}
}

func invoke(function string, overload *functions.Overload, args []ref.Val) ref.Val {
	applies := overload != nil && (overload.OperandTrait == 0 || args[0].Type().HasTrait(overload.OperandTrait))
	switch {
	case applies && len(args) == 1 && overload.Unary != nil:
		return overload.Unary(args[0])
	case applies && len(args) == 2 && overload.Binary != nil:
		return overload.Binary(args[0], args[1])
	case applies && overload.Function != nil:
		return overload.Function(args...)
	}
	return types.NewErr("no such overload: %s", function)
}

// flatten copies a sum of lists. CEL only links them, which makes each element slower to reach with each +.
func flatten(sum ref.Val) ref.Val {
	list, isList := sum.(traits.Lister)
	if _, growing := sum.(traits.MutableLister); growing || !isList {
		return sum
	}
	elements := make([]ref.Val, 0, length(list))
	for next := list.Iterator(); next.HasNext() == types.True; {
		elements = append(elements, next.Next())
	}
	return types.NewRefValList(types.DefaultTypeAdapter, elements)
}

func (m *meter) matches(b *budget, subject, expression ref.Val) ref.Val {
	text, isText := subject.(types.String)
	source, isPattern := expression.(types.String)
	if !isText || !isPattern {
		return types.NewErr("no such overload: %s", overloads.Matches)
	}
	p, found := m.patterns[string(source)]
	if !found {
		p, found = b.patterns[string(source)]
	}
	if !found {
		b.spend(length(source) * patternByteSteps)
		var err error
		p, err = compilePattern(string(source), maxPatternSize)
		if err != nil {
			return types.WrapErr(err)
		}
		b.spend(int64(p.size) * bytesPerStep)
		if b.patterns == nil {
			b.patterns = map[string]pattern{}
		}
		b.patterns[string(source)] = p
	}
	b.spend((length(text) + 1) * int64(p.size) / bytesPerStep)
	return types.Bool(p.MatchString(string(text)))
}

// A metered node is one that needs the budget.
type metered struct {
	id  int64
	run func(*interpreter.ExecutionFrame, *budget) ref.Val
}

func (m metered) ID() int64 { return m.id }

func (m metered) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	b, _ := frame.ResolveName(budgetName)
	return types.LabelErrNode(m.id, m.run(frame, b.(*budget)))
}

func (m metered) Eval(variables interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(variables, m.Exec)
}
