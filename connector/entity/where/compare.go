package where

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"

	"iggybridge/connector/iggy"
)

// maxPairs keeps the inspection quick. A comparison of more forms than this with each other is taken to be sound.
const maxPairs = 2 * maxForms

// A relation is a way to compare a value with a text that is written out.
type relation struct {
	holds func(value, written string) bool
	// never is its denial, as in a message.
	never string
	// fromStart means that the value must begin as the text does.
	fromStart bool
}

var equality = relation{holds: func(value, written string) bool { return value == written }, never: "is never", fromStart: true}

// equate checks that two values can be equal. Wanted means that the filter looks for that, rather than leaves it out.
func (in *inspector) equate(e ast.Expr, a, b shape, wanted bool) {
	if !a.sharesClass(b) {
		in.refuse(e, wrongType, "this compares %s with %s, which are never equal%s", a, b, conversionHint(a, b))
		return
	}
	if len(a) == 1 && len(b) == 1 && neverMeet(a[0], b[0]) {
		in.refuse(e, unknownValue, "%s and %s have no value in common", a[0].name, b[0].name)
		return
	}
	in.matchLiterals(a, b, wanted)
}

func neverMeet(a, b *form) bool {
	enumerated := a.name != "" && a.texts != nil && b.name != "" && b.texts != nil
	return enumerated && !slices.ContainsFunc(a.texts, func(text string) bool { return slices.Contains(b.texts, text) })
}

// matchLiterals checks the literals on each side against the other, inside lists and optionals too.
func (in *inspector) matchLiterals(a, b shape, wanted bool) {
	in.fit(a, b, equality)
	in.fit(b, a, equality)
	if wanted {
		in.noteNeeds(a, b)
		in.noteNeeds(b, a)
	}
	if len(a) == 0 || len(b) == 0 {
		return
	}
	if container := a[0].class; container == listClass || container == optionalClass {
		in.matchLiterals(a.inside(container), b.inside(container), wanted)
	}
}

// search checks startsWith and the like.
func (in *inspector) search(function string, subject, argument shape) {
	switch function {
	case overloads.StartsWith:
		in.fit(argument, subject, relation{holds: strings.HasPrefix, never: "never starts with", fromStart: true})
	case overloads.EndsWith:
		in.fit(argument, subject, relation{holds: strings.HasSuffix, never: "never ends with"})
	case overloads.Contains:
		in.fit(argument, subject, relation{holds: strings.Contains, never: "never contains"})
		isPart := func(value, written string) bool { return strings.Contains(written, value) }
		in.fit(subject, argument, relation{holds: isPart, never: "is never a part of"})
	case overloads.Matches:
		if len(subject) > 2 || len(argument) > 1 { // too slow to try
			return
		}
		matches := func(value, written string) bool {
			p, compiled := in.patterns[written]
			return !compiled || p.MatchString(value)
		}
		in.fit(argument, subject, relation{holds: matches, never: "never matches"})
	}
}

// fit notes of each literal in written whether some value can stand in the relation to it.
func (in *inspector) fit(written, values shape, r relation) {
	unknowable := len(values) == 0 || values.hasLiteral() || len(written)*len(values) > maxPairs
	for _, w := range written {
		if w.literal == 0 || in.fitting[w.literal] {
			continue
		}
		fits := unknowable || w.class == nullClass || slices.ContainsFunc(values, func(v *form) bool { return v.admits(w, r) })
		if fits {
			in.fitting[w.literal] = true
		} else if _, noted := in.misfits[w.literal]; !noted {
			in.misfits[w.literal] = in.misfit(w, values, r)
		}
	}
}

// useNumbers notes that the numbers in written have a use, since they are ordered or reckoned with values.
// A list can hold them beside texts that are compared with something else.
func (in *inspector) useNumbers(written, values shape) {
	if !values.mayBe(numberClass) {
		return
	}
	for _, w := range written {
		if w.literal != 0 && w.class == numberClass {
			in.fitting[w.literal] = true
		}
	}
}

func (f *form) admits(written *form, r relation) bool {
	if f.class != written.class {
		return f.class == anyClass
	}
	if f.isPointer && r.fromStart {
		return written.texts[0] == "" || written.texts[0][0] == '/'
	}
	return f.texts == nil || slices.ContainsFunc(f.texts, func(value string) bool { return r.holds(value, written.texts[0]) })
}

func (in *inspector) misfit(written *form, values shape, r relation) mistake {
	if written.class != textClass || !values.mayBe(textClass) {
		return mistakeAt(in.tree, written.literal, wrongType, "this is %s, and is compared with %s%s", written.class, values, conversionHint(shape{written}, values))
	}
	text := written.texts[0]
	name := "the value"
	var known []string
	for _, v := range slices.Backward(values) {
		if v.name != "" && v.texts != nil {
			name = v.name
		}
		known = append(known, v.texts...)
		if v.isPointer {
			name = "a change's path"
			known = append(known, "/"+strings.ReplaceAll(text, ".", "/"))
		}
	}
	return mistakeAt(in.tree, written.literal, unknownValue, "%s %s %.64q: the nearest value is %q", name, r.never, text, nearest(text, known))
}

// noteNeeds notes the groups that a feed must carry for a value to equal the literals.
func (in *inspector) noteNeeds(written, values shape) {
	if len(values) == 0 || len(written)*len(values) > maxPairs {
		return
	}
	for _, w := range written {
		if w.literal == 0 || w.class != textClass {
			continue
		}
		var needed iggy.Groups
		var name string
		for _, v := range values {
			if !v.admits(w, equality) {
				continue
			}
			needed, name = v.owners[strings.ToLower(w.texts[0])], v.name
			if needed == 0 { // it can match on any feed
				break
			}
		}
		if needed != 0 {
			in.needs = append(in.needs, need{needed, shownBy(needed, w.texts[0]), fmt.Sprintf("compares %s with %q", name, w.texts[0])})
		}
	}
}

// shownBy returns the groups whose events can have a value that belongs to owner.
// The kind of a record is also that of its cascades, which reach other groups.
func shownBy(owner iggy.Groups, value string) iggy.Groups {
	const ofUsers = iggy.Users | iggy.PersonalAccessTokens | iggy.Sessions
	isKind := slices.Contains(owner.Kinds(), strings.ToLower(value))
	switch {
	case !isKind:
		return owner
	case ofUsers.Has(owner):
		return ofUsers | iggy.ConsumerGroupMembers
	}
	return iggy.Known&^ofUsers | iggy.Users // a delete takes the grants on what it deletes
}

func conversionHint(a, b shape) string {
	both := union(a, b)
	switch {
	case both.mayBe(textClass) && both.mayBe(numberClass):
		return ": write a number without quotes, or convert with uint() or string()"
	case a.String() == string(nullClass), b.String() == string(nullClass):
		return ": ask for a missing field with has()"
	}
	return ""
}
