package app

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
)

// withDoubts adds to a refusal what may be wrong with the way that a password was saved.
func (s *setup) withDoubts(err error) error {
	if errors.Is(err, iggy.ErrRefused) || errors.Is(err, connector.ErrRefused) {
		for _, doubt := range s.reader.PasswordHints() {
			if !strings.Contains(err.Error(), doubt) {
				err = fmt.Errorf("%w; %s", err, doubt)
			}
		}
	}
	return err
}

// A doubtingSource brings the doubts into the log and the status, as after a careless rotation.
type doubtingSource struct {
	connector.Source
	setup *setup
}

func (d doubtingSource) Read(ctx context.Context, q iggy.Query) (iggy.Page, error) {
	page, err := d.Source.Read(ctx, q)
	return page, d.setup.withDoubts(err)
}
