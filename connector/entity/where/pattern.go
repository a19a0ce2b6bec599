package where

import (
	"errors"
	"regexp"
	"regexp/syntax"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
)

// A pattern is a regular expression, whose size bounds the work for each byte that it reads.
type pattern struct {
	*regexp.Regexp
	size int
}

var errHugePattern = errors.New(string(hugePattern))

// compilePattern measures first, since a few repeats can compile to millions of instructions.
func compilePattern(text string, room int) (pattern, error) {
	parsed, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return pattern{}, err
	}
	size := patternSize(parsed)
	if size > room {
		return pattern{}, errHugePattern
	}
	compiled, err := regexp.Compile(text)
	return pattern{compiled, size}, err
}

// patternSize counts characters and operators, with repeats written out. A large class, such as \pL, counts as several.
func patternSize(re *syntax.Regexp) int {
	size := 1 + len(re.Rune)/64
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += patternSize(sub)
	}
	if re.Op == syntax.OpRepeat {
		size *= max(re.Min, re.Max, 1)
	}
	return size
}

// compilePatterns returns the regular expressions that are written out in an expression, by their text.
func compilePatterns(tree *ast.AST) (map[string]pattern, mistakes) {
	patterns := map[string]pattern{}
	room := maxPatternSize
	for _, call := range ast.MatchDescendants(ast.NavigateAST(tree), ast.FunctionMatcher(overloads.Matches)) {
		args := operands(call.AsCall())
		if len(args) != 2 {
			continue // the type checker refuses it
		}
		text, written := args[1].AsLiteral().(types.String)
		if !written {
			continue
		}
		compiled, err := compilePattern(string(text), room)
		if errors.Is(err, errHugePattern) {
			return nil, mistakes{mistakeAt(tree, args[1].ID(), hugePattern, "")}
		}
		if err != nil {
			return nil, mistakes{mistakeAt(tree, args[1].ID(), badArgument, "%v", err)}
		}
		patterns[string(text)] = compiled
		room -= compiled.size
	}
	return patterns, nil
}
