// Package where selects entity events with a CEL expression. It is a package of
// its own so that Go consumers of the fold do not link CEL.
package where

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"

	"iggybridge/connector/entity"
)

// costLimit bounds the work for one event, in CEL's units: about a step each.
const costLimit = 1_000_000

// A Filter is a compiled expression. It is safe for concurrent use.
type Filter struct {
	program     cel.Program
	fingerprint string
}

// Fingerprint tells one expression from another without repeating it. It is empty for a nil filter.
func (f *Filter) Fingerprint() string {
	if f == nil {
		return ""
	}
	return f.fingerprint
}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(), ext.Strings(), cel.ASTValidators(cel.ValidateRegexLiterals())}
	for name, v := range variables {
		options = append(options, cel.Variable(name, v.declared))
	}
	return cel.NewEnv(options...)
})

// Compile returns nil for an empty expression. Its error is one line, and names the place of each mistake.
func Compile(expression string) (*Filter, error) {
	if strings.TrimSpace(expression) == "" {
		return nil, nil
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(expression)
	var mistakes []string
	for _, issue := range issues.Errors() {
		message := strings.TrimSuffix(issue.Message, " (in container '')")
		mistakes = append(mistakes, mistake(issue.Location.Line(), issue.Location.Column(), message))
	}
	if mistakes == nil {
		mistakes = unknownFields(checked.NativeRep())
	}
	if mistakes != nil {
		return nil, errors.New(strings.Join(mistakes, "; "))
	}
	if result := checked.OutputType(); !result.IsExactType(cel.BoolType) && !result.IsExactType(cel.DynType) {
		return nil, errors.New(mistake(1, 0, fmt.Sprintf(`it gives a %s, not true or false: compare it, as in action == "deleted"`, result)))
	}
	options := []cel.ProgramOption{cel.EvalOptions(cel.OptOptimize)}
	if len(ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), mayBeCostly)) > 0 {
		options = append(options, cel.CostLimit(costLimit)) // counting takes longer than a few comparisons do
	}
	program, err := env.Program(checked, options...)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256([]byte(expression))
	return &Filter{program, hex.EncodeToString(sum[:8])}, nil
}

// mayBeCostly matches loops and calls, other than those that compare or combine two values.
func mayBeCostly(expr ast.NavigableExpr) bool {
	cheap := []string{operators.Equals, operators.NotEquals, operators.In, operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot}
	return expr.Kind() == ast.ComprehensionKind || expr.Kind() == ast.CallKind && !slices.Contains(cheap, expr.AsCall().FunctionName())
}

func mistake(line, column int, message string) string {
	return fmt.Sprintf("at %d:%d (line and column): %s", max(line, 1), max(column, 0)+1, strings.ReplaceAll(message, "\n", `\n`))
}

// unknownFields finds misspelled fields of maps, which CEL would only notice on every event.
func unknownFields(tree *ast.AST) (mistakes []string) {
	for _, expr := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.SelectKind)) {
		variable, field := expr.AsSelect().Operand().AsIdent(), expr.AsSelect().FieldName()
		if known := variables[variable].fields; known != nil && !slices.Contains(known, field) {
			at := tree.SourceInfo().GetStartLocation(expr.ID())
			mistakes = append(mistakes, mistake(at.Line(), at.Column(), fmt.Sprintf("%s has no field %s, only %s", variable, field, strings.Join(known, ", "))))
		}
	}
	return mistakes
}

// Match reports whether e is selected. A nil filter selects everything, and
// every filter selects notices. An event on which the expression fails does not match.
// If a loss hides the actor's name, a match with any that it may have selects the event.
func (f *Filter) Match(e *entity.Event) (bool, error) {
	if f == nil || e.Change == nil {
		return true, nil
	}
	var failure error
	for _, username := range e.Change.Actor.PossibleNames() {
		matched, err := f.matchAs(e, username)
		if matched {
			return true, nil
		}
		failure = cmp.Or(failure, err)
	}
	return false, failure
}

func (f *Filter) matchAs(e *entity.Event, username string) (bool, error) {
	result, _, err := f.program.Eval(&activation{Event: e, username: username})
	if err != nil {
		return false, fmt.Errorf("the expression fails on event %s: %.200q", e.ID, err.Error()) // it may hold a name
	}
	matched, ok := result.(types.Bool)
	if !ok {
		return false, fmt.Errorf("the expression gives a %s on event %s, not true or false", result.Type().TypeName(), e.ID)
	}
	return bool(matched), nil
}
