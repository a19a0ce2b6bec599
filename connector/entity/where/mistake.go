package where

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common"
	"github.com/agnivade/levenshtein"
)

// A fault is a kind of mistake, in words that repeat nothing of the expression.
type fault string

const (
	badSyntax    fault = "this is not CEL's syntax"
	unknownName  fault = "there is no such variable"
	badCall      fault = "there is no such function or operator for these types"
	badArgument  fault = "this is no valid argument of its function"
	unknownField fault = "there is no such field"
	unknownValue fault = "this text fits none of the values that it is compared with"
	wrongType    fault = "the types do not fit"
	neverTrue    fault = "it can never match"
)

// A mistake is one reason to refuse an expression.
type mistake struct {
	at    common.Location
	fault fault
	// detail, if there is one, says it better, and may quote the expression.
	detail string
}

func place(at common.Location) string {
	return fmt.Sprintf("at %d:%d (line and column)", max(at.Line(), 1), max(at.Column(), 0)+1)
}

type mistakes []mistake

func (all mistakes) inFull() error {
	return all.join(func(m mistake) string { return cmp.Or(m.detail, string(m.fault)) })
}

// withoutQuotes is for an expression that holds secrets.
func (all mistakes) withoutQuotes() error {
	return all.join(func(m mistake) string { return string(m.fault) })
}

// join tells the first few mistakes in one line.
func (all mistakes) join(tell func(mistake) string) error {
	const mostTold = 5
	slices.SortStableFunc(all, func(a, b mistake) int {
		return cmp.Or(a.at.Line()-b.at.Line(), a.at.Column()-b.at.Column())
	})
	var told []string
	for _, m := range all {
		told = append(told, fmt.Sprintf("%s: %.400s", place(m.at), strings.ReplaceAll(tell(m), "\n", `\n`)))
	}
	told = slices.Compact(told)
	return errors.New(strings.Join(told[:min(len(told), mostTold)], "; "))
}

// nearest returns the value that was most likely meant. One that holds what was typed counts as nearer.
func nearest(typed string, values []string) (best string) {
	typed = strings.ToLower(fmt.Sprintf("%.64s", typed))
	least := -1
	for _, value := range values {
		if value == "" {
			continue
		}
		distance := levenshtein.ComputeDistance(typed, strings.ToLower(value))
		if !strings.Contains(strings.ToLower(value), typed) {
			distance *= 4
		}
		if least < 0 || distance < least {
			best, least = value, distance
		}
	}
	return best
}
