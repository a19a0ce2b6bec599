package app

import (
	"context"
	"errors"
	"strings"

	"iggybridge/connector"
	"iggybridge/connector/iggy"
)

// A hintedError is a refusal, with what may be wrong with the way that a password was saved.
type hintedError struct {
	refusal error
	hints   []string
}

func (e *hintedError) Error() string { return e.refusal.Error() + "; " + strings.Join(e.hints, "; ") }

func (e *hintedError) Unwrap() error { return e.refusal }

// withPasswordHints adds hints to a refusal that has none yet, and leaves any other error as it is.
func (s *setup) withPasswordHints(err error) error {
	refused := errors.Is(err, iggy.ErrRefused) || errors.Is(err, connector.ErrRefused)
	_, hinted := errors.AsType[*hintedError](err)
	if !refused || hinted {
		return err
	}
	hints := s.reader.PasswordHints()
	if len(hints) == 0 {
		return err
	}
	return &hintedError{refusal: err, hints: hints}
}

// A hintingSource brings the hints into the log and the status, as after a careless rotation.
type hintingSource struct {
	connector.Source
	setup *setup
}

func (h hintingSource) Read(ctx context.Context, q iggy.Query) (iggy.Page, error) {
	page, err := h.Source.Read(ctx, q)
	return page, h.setup.withPasswordHints(err)
}
