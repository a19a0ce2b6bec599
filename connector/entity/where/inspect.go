package where

import (
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"

	"iggybridge/connector/iggy"
)

// A need is a group without which a part of a filter never matches.
type need struct {
	group iggy.Groups
	// shownBy holds the groups whose events can match that part.
	shownBy iggy.Groups
	reason  string
}

// An inspector finds what CEL's type checker cannot, by working out the [shape] of every part of an expression.
// It objects only where no event could make a part work.
type inspector struct {
	tree     *ast.AST
	patterns map[string]pattern
	globals  map[string]shape
	// locals are the variables of the loops around the present node, innermost last.
	locals []local
	// negated is true under an odd number of "!".
	negated bool

	wrong mistakes
	needs []need
	// A loop can compare one literal with several things, so it is a mistake only if it fits none.
	misfits map[int64]mistake
	fitting map[int64]bool
}

type local struct {
	name  string
	shape shape
}

func (l *language) inspect(tree *ast.AST, patterns map[string]pattern) ([]need, mistakes) {
	in := &inspector{tree: tree, patterns: patterns, globals: l.variables, misfits: map[int64]mistake{}, fitting: map[int64]bool{}}
	result := in.visit(tree.Expr())
	for _, id := range slices.Sorted(maps.Keys(in.misfits)) {
		if !in.fitting[id] {
			in.wrong = append(in.wrong, in.misfits[id])
		}
	}
	if l.selects && !result.mayBe(boolClass) {
		detail := "it gives " + result.String() + `, not true or false: compare it, as in action == "deleted"`
		in.wrong = append(in.wrong, mistake{common.NoLocation, wrongType, detail})
	}
	return in.needs, in.wrong
}

func (in *inspector) refuse(e ast.Expr, kind fault, format string, args ...any) {
	in.wrong = append(in.wrong, mistakeAt(in.tree, e.ID(), kind, format, args...))
}

// expect refuses a value that can be of none of the classes.
func (in *inspector) expect(e ast.Expr, s shape, classes ...class) {
	if !s.mayBe(classes...) {
		in.refuse(e, wrongType, "this is %s, where %s is needed", s, classes[0])
	}
}

func (in *inspector) visit(e ast.Expr) shape {
	switch e.Kind() {
	case ast.LiteralKind:
		written := &form{class: shapeOf(in.tree.GetType(e.ID()))[0].class, literal: e.ID()}
		if text, isText := e.AsLiteral().(types.String); isText {
			written.class, written.texts = textClass, []string{string(text)}
		}
		return shape{written}
	case ast.IdentKind:
		return in.variable(e)
	case ast.SelectKind:
		selected := in.field(e, in.visit(e.AsSelect().Operand()), e.AsSelect().FieldName())
		if e.AsSelect().IsTestOnly() {
			return anyBool
		}
		return selected
	case ast.ListKind:
		return in.list(e.AsList())
	case ast.MapKind:
		return in.mapLiteral(e.AsMap())
	case ast.ComprehensionKind:
		return in.loop(e.AsComprehension())
	case ast.CallKind:
		return in.call(e)
	}
	return anything
}

func (in *inspector) variable(e ast.Expr) shape {
	for _, l := range slices.Backward(in.locals) {
		if l.name == e.AsIdent() {
			return l.shape
		}
	}
	if s, found := in.globals[strings.TrimPrefix(e.AsIdent(), ".")]; found { // a dot reaches past a loop's variable
		return s
	}
	return shapeOf(in.tree.GetType(e.ID()))
}

func (in *inspector) list(list ast.ListExpr) shape {
	var elements []shape
	for i, e := range list.Elements() {
		element := in.visit(e)
		if list.IsOptional(int32(i)) {
			element = element.inside(optionalClass)
		}
		elements = append(elements, element)
	}
	return listOf(union(elements...))
}

func (in *inspector) mapLiteral(literal ast.MapExpr) shape {
	built := &form{class: mapClass, fields: map[string]shape{}, unlisted: anything}
	var keys, values []shape
	for _, e := range literal.Entries() {
		entry := e.AsMapEntry()
		key, value := in.visit(entry.Key()), in.visit(entry.Value())
		if entry.IsOptional() {
			value = value.inside(optionalClass)
		}
		if name, isText := entry.Key().AsLiteral().(types.String); isText {
			built.fields[string(name)] = value
		}
		keys, values = append(keys, key), append(values, value)
	}
	built.keys, built.elements = union(keys...), union(values...)
	return shape{built}
}

func (in *inspector) loop(loop ast.ComprehensionExpr) shape {
	over := in.visit(loop.IterRange())
	in.expect(loop.IterRange(), over, listClass, mapClass)
	start := in.visit(loop.AccuInit())
	outer := len(in.locals)

	in.locals = append(in.locals, local{loop.AccuVar(), start}, local{loop.IterVar(), over.members()})
	step := in.visit(loop.LoopStep())
	in.locals = append(in.locals[:outer], local{loop.AccuVar(), union(start, step)})
	result := in.visit(loop.Result())
	in.locals = in.locals[:outer]
	return result
}

// field returns the shape of a field. That of an optional is optional.
func (in *inspector) field(e ast.Expr, of shape, name string) shape {
	var found []shape
	for _, f := range of {
		value, listed := f.fields[name]
		switch {
		case f.class == anyClass:
			found = append(found, anything)
		case f.class == optionalClass:
			return optionalOf(in.field(e, of.inside(optionalClass), name))
		case listed:
			found = append(found, value)
		case f.unlisted != nil:
			found = append(found, f.unlisted)
		}
	}
	if found == nil && len(of) > 0 {
		in.refuseField(e, of, name)
		return anything
	}
	value := union(found...)
	if slices.Contains(value, username) {
		in.needs = append(in.needs, need{iggy.Users, iggy.Known, "reads actor.username"})
	}
	return value
}

func (in *inspector) refuseField(e ast.Expr, of shape, name string) {
	for _, f := range of {
		if f.class == mapClass {
			known := f.keys[0].texts
			in.refuse(e, unknownField, "%s has no field %.64s, only %s: the nearest is %s", f.name, name, strings.Join(known, ", "), nearest(name, known))
			return
		}
	}
	in.refuse(e, unknownField, "%s has no field %.64s, nor any other", of, name)
}

func (in *inspector) index(e ast.Expr, of, key shape) shape {
	if len(of) > 0 && of[0].class == optionalClass {
		return optionalOf(in.index(e, of.inside(optionalClass), key))
	}
	if len(key) == 1 && key[0].literal != 0 && len(key[0].texts) == 1 {
		in.fitting[key[0].literal] = true
		return in.field(e, of, key[0].texts[0])
	}
	in.expect(e, of, listClass, mapClass)
	if !of.mayBe(listClass) {
		in.equate(e, key, of.keys(), false)
	}
	return union(of.inside(listClass), of.inside(mapClass))
}

func (in *inspector) call(e ast.Expr) shape {
	function, inputs := e.AsCall().FunctionName(), operands(e.AsCall())
	outer := in.negated
	in.negated = outer != (function == operators.LogicalNot)
	args := make([]shape, len(inputs))
	for i, input := range inputs {
		args[i] = in.visit(input)
	}
	in.negated = outer

	in.checkCall(e, function, inputs, args)
	switch function {
	case operators.Index:
		return in.index(e, args[0], args[1])
	case operators.OptIndex, operators.OptSelect:
		return optionalOf(in.index(e, unwrapped(args[0]), args[1]))
	}
	if result := resultOf(function, args); result != nil {
		return result
	}
	return shapeOf(in.tree.GetType(e.ID()))
}

func (in *inspector) checkCall(e ast.Expr, function string, inputs []ast.Expr, args []shape) {
	switch function {
	case operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot:
		for i, arg := range args {
			in.expect(inputs[i], arg, boolClass)
		}
	case operators.Conditional:
		in.expect(inputs[0], args[0], boolClass)
	case operators.Equals:
		in.equate(e, args[0], args[1], !in.negated)
	case operators.NotEquals:
		in.equate(e, args[0], args[1], in.negated)
	case operators.In:
		in.expect(inputs[1], args[1], listClass, mapClass)
		in.equate(e, args[0], args[1].members(), !in.negated)
	case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals,
		operators.Add, operators.Subtract, operators.Multiply, operators.Divide, operators.Modulo:
		if !args[0].sharesClass(args[1]) {
			in.refuse(e, wrongType, "this always fails on %s and %s%s", args[0], args[1], conversionHint(args[0], args[1]))
		}
		in.useNumbers(args[0], args[1])
		in.useNumbers(args[1], args[0])
	case overloads.StartsWith, overloads.EndsWith, overloads.Contains, overloads.Matches:
		in.expect(inputs[0], args[0], textClass)
		in.expect(inputs[1], args[1], textClass)
		in.search(function, args[0], args[1])
	case "lowerAscii", "upperAscii", "trim":
		in.expect(inputs[0], args[0], textClass)
	case overloads.Size:
		in.expect(inputs[0], args[0], listClass, mapClass, textClass, otherClass)
	}
}
