package source

import (
	"go/ast"
	"go/token"
	"slices"
	"strings"
	"testing"
)

// A reader who scans the left margin for what changes state would miss it there.
func TestTheHeadOfAnIfOrASwitchOnlyDeclaresOrTakesAnError(t *testing.T) {
	for _, f := range sourceFiles(t) {
		for node := range ast.Preorder(f.syntax) {
			if head := headOf(node); head != nil && changesState(head) {
				t.Errorf("%s: put this statement on a line of its own", f.lines.Position(head.Pos()))
			}
		}
	}
}

func headOf(node ast.Node) ast.Stmt {
	switch node := node.(type) {
	case *ast.IfStmt:
		return node.Init
	case *ast.SwitchStmt:
		return node.Init
	case *ast.TypeSwitchStmt:
		return node.Init
	}
	return nil
}

func changesState(head ast.Stmt) bool {
	assignment, ok := head.(*ast.AssignStmt)
	if !ok {
		return true
	}
	if assignment.Tok == token.DEFINE {
		return false
	}
	isOther := func(target ast.Expr) bool { return !isError(target) && nameOf(target) != "_" }
	return !slices.ContainsFunc(assignment.Lhs, isError) || slices.ContainsFunc(assignment.Lhs, isOther)
}

func isError(target ast.Expr) bool {
	return nameOf(target) == "err" || strings.HasSuffix(nameOf(target), "Err")
}

func nameOf(target ast.Expr) string {
	if identifier, ok := target.(*ast.Ident); ok {
		return identifier.Name
	}
	return ""
}
