package where

import (
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/ext"
)

// A language is what filters, or bodies, may say.
type language struct {
	env       *cel.Env
	variables map[string]shape
	// selects means that an expression must give true or false.
	selects bool
	// overloads has the code of each function, by its name and by the ids of its overloads.
	overloads map[string]*functions.Overload
}

// newLanguage returns a function that makes the language when it is first needed.
func newLanguage(shapes map[string]shape, selects bool, extras ...cel.EnvOption) func() *language {
	return sync.OnceValue(func() *language {
		options := []cel.EnvOption{
			cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(), ext.Strings(ext.StringsMaxPrecision(maxPrecision)),
			cel.ParserRecursionLimit(maxNesting),
		}
		for name, v := range variables {
			options = append(options, cel.Variable(name, v.declared))
		}
		env, err := cel.NewEnv(append(options, extras...)...)
		if err != nil {
			panic(err) // no input has a part in it
		}
		l := &language{env: env, variables: shapes, selects: selects, overloads: map[string]*functions.Overload{}}
		for _, function := range env.Functions() {
			bindings, _ := function.Bindings() // planning reports the same error
			for _, overload := range bindings {
				l.overloads[overload.Operator] = overload
			}
		}
		return l
	})
}

// A program is an expression that passed every check.
type program struct {
	plan   cel.Program
	source *ast.SourceInfo
	needs  []need
}

// compile checks each limit before the stage that it protects.
func (l *language) compile(expression string) (*program, mistakes) {
	if len(expression) > maxLength {
		return nil, mistakes{{at: common.NoLocation, fault: tooLong}}
	}
	parsed, issues := l.env.Parse(expression)
	if issues.Err() != nil {
		return nil, syntaxMistakes(issues)
	}
	if wrong := checkLoops(parsed.NativeRep()); wrong != nil {
		return nil, wrong
	}
	patterns, wrong := compilePatterns(parsed.NativeRep())
	if wrong != nil {
		return nil, wrong
	}
	insertDyn(parsed.NativeRep())
	checked, issues := l.env.Check(parsed)
	if issues.Err() != nil {
		return nil, typeMistakes(parsed.NativeRep(), issues)
	}
	tree := checked.NativeRep()
	needs, wrong := l.inspect(tree, patterns)
	if wrong != nil {
		return nil, wrong
	}
	m := &meter{overloads: l.overloads, patterns: patterns, rounds: roundCosts(tree)}
	planOf := func(part *ast.AST) (cel.Program, error) {
		return l.env.PlanProgram(part, cel.CustomDecoratorV2(m.decorate), cel.EvalOptions(cel.OptOptimize))
	}
	plan, err := planOf(tree)
	if err != nil { // such as int("x"), which is worked out now
		return nil, mistakes{{placeOfError(tree.SourceInfo(), err), badArgument, err.Error()}}
	}
	if l.selects {
		p := &prover{tree: tree, plan: planOf}
		if wrong := p.checkCanMatch(l.variables); wrong != nil {
			return nil, wrong
		}
	}
	return &program{plan, tree.SourceInfo(), needs}, nil
}

func syntaxMistakes(issues *cel.Issues) (wrong mistakes) {
	for _, issue := range issues.Errors() {
		if strings.Contains(issue.Message, "recursion") { // the parser's errors have no types
			return mistakes{{at: issue.Location, fault: tooDeep}}
		}
		wrong = append(wrong, mistake{issue.Location, badSyntax, issue.Message})
	}
	return wrong
}

func typeMistakes(tree *ast.AST, issues *cel.Issues) (wrong mistakes) {
	faults := map[int64]fault{}
	ast.PreOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.IdentKind:
			faults[e.ID()] = unknownName
		case ast.CallKind:
			faults[e.ID()] = badCall
		}
	}))
	for _, issue := range issues.Errors() {
		kind, found := faults[issue.ExprID]
		if !found {
			kind = wrongType
		}
		wrong = append(wrong, mistake{issue.Location, kind, strings.Replace(issue.Message, " (in container '')", "", 1)})
	}
	return wrong
}

func mistakeAt(tree *ast.AST, id int64, kind fault, format string, args ...any) mistake {
	return mistake{tree.SourceInfo().GetStartLocation(id), kind, fmt.Sprintf(format, args...)}
}

// operands returns the arguments of a call, after its receiver if it has one.
func operands(call ast.CallExpr) []ast.Expr {
	if call.IsMemberFunction() {
		return append([]ast.Expr{call.Target()}, call.Args()...)
	}
	return call.Args()
}
