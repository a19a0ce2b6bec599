package where

import (
	"fmt"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
)

// The manual states these limits.
const (
	maxLength  = 8192 // bytes
	maxNesting = 32
	// maxLoops counts loops that are inside each other, or that each take the result of the last.
	maxLoops     = 6
	maxPrecision = 20 // digits, in format
	// maxPatternSize is for all the regular expressions together: see [patternSize].
	maxPatternSize = 10_000
	// maxSteps is for one event: see [budget].
	maxSteps = 2_000_000
)

var (
	tooLong      = fault(fmt.Sprintf("it is longer than the limit of %d bytes", maxLength))
	tooDeep      = fault(fmt.Sprintf("it is nested deeper than the limit of %d levels", maxNesting))
	tooManyLoops = fault(fmt.Sprintf("it nests or chains more than the limit of %d loops, such as map and exists", maxLoops))
	hugePattern  = fault(fmt.Sprintf("its regular expressions exceed the limit of %d parts, with repeats written out", maxPatternSize))
	tooCostly    = fault(fmt.Sprintf("it exceeds the cost limit of %d steps", maxSteps))
)

// checkLoops bounds how deep a value can be, since each loop can wrap the last one's result.
func checkLoops(tree *ast.AST) mistakes {
	for _, loop := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.ComprehensionKind)) {
		if loopsAround(loop) >= maxLoops {
			return mistakes{mistakeAt(tree, loop.ID(), tooManyLoops, "")}
		}
	}
	return nil
}

func loopsAround(e ast.NavigableExpr) (loops int) {
	for parent, found := e.Parent(); found; parent, found = parent.Parent() {
		if parent.Kind() == ast.ComprehensionKind {
			loops++
		}
	}
	return loops
}

// insertDyn puts dyn(), which changes no value, in two kinds of place.
//
// Around what a loop's variable comes from, it keeps types from growing with each loop, on which CEL's type
// checker takes minutes. The [inspector] still sees through it. Around a computed key in a loop, it lets
// the [meter], which sees calls but not lookups, charge for hashing a long text.
func insertDyn(tree *ast.AST) {
	factory := ast.NewExprFactory()
	lastID := ast.MaxID(tree)
	wrap := func(e ast.Expr) ast.Expr {
		if e.Kind() == ast.LiteralKind {
			return e
		}
		lastID++
		offsets, _ := tree.SourceInfo().GetOffsetRange(e.ID())
		tree.SourceInfo().SetOffsetRange(lastID, offsets)
		return factory.NewCall(lastID, overloads.TypeConvertDyn, e)
	}
	inLoop := map[int64]bool{}
	for _, e := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.CallKind)) {
		inLoop[e.ID()] = loopsAround(e) > 0
	}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() == ast.ComprehensionKind {
			loop := e.AsComprehension()
			over, start := loop.IterRange(), loop.AccuInit()
			if over.Kind() == ast.ListKind && over.AsList().Size() == 0 { // as in optMap, whose variable is the accumulator
				start = wrap(start)
			}
			e.SetKindCase(factory.NewComprehension(e.ID(), wrap(over), loop.IterVar(), loop.AccuVar(), start, loop.LoopCondition(), loop.LoopStep(), loop.Result()))
		}
		if !inLoop[e.ID()] {
			return
		}
		switch name, args := e.AsCall().FunctionName(), e.AsCall().Args(); name {
		case operators.Index, operators.OptIndex:
			e.SetKindCase(factory.NewCall(e.ID(), name, args[0], wrap(args[1])))
		case operators.In:
			e.SetKindCase(factory.NewCall(e.ID(), name, wrap(args[0]), args[1]))
		}
	}))
}
