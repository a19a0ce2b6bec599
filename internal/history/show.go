package history

import (
	"context"
	"io"

	"iggybridge/connector/iggy"
)

type showQuestion struct {
	at     Moment
	stream string
	// groups are those to show, and named those of them that the asker named one by one.
	groups, named iggy.Groups
	choseGroups   bool
	withGrants    bool
	all           bool
}

func (q showQuestion) answer(ctx context.Context, f Feed, out io.Writer, format Format) error {
	pinned, err := f.pin(ctx)
	if err != nil {
		return err
	}
	needed := q.groups
	if !q.choseGroups {
		needed &= iggy.Resource
	}
	state, err := f.stateAt(ctx, pinned, q.at, needed.WithParents())
	if err != nil {
		return err
	}
	mustHave := q.named
	if !state.Groups.Has(q.groups) {
		mustHave = q.groups
	}
	if err := state.need(mustHave); err != nil {
		return err
	}
	f.noteMoment(state)
	root, err := state.findPath(q.stream, "")
	if err != nil {
		return f.explainMissing(ctx, pinned, state, nil, err)
	}

	tree := treeWriter{state: state, out: out, zone: f.zone(), groups: q.groups, asJSON: format == JSON, withDefaults: q.all}
	if !tree.asJSON && !q.all && !q.choseGroups {
		tree.groups &= iggy.Resource
	}
	if q.withGrants {
		tree.grants = state.grantsOn(root)
		f.noteMissing(state, q.groups|iggy.Users)
	} else {
		f.noteMissing(state, q.groups)
	}
	return tree.write(root)
}
