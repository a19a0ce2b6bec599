package connector

import (
	"context"

	"iggybridge/connector/iggy"
)

// A Source answers queries about Iggy's change log. A Reader of package client is one.
// It is used by one goroutine at a time.
type Source interface {
	// Read returns one page. It does not retry, and must return when ctx ends.
	// An error that only an operator can cure matches [iggy.ErrRefused].
	Read(ctx context.Context, q iggy.Query) (iggy.Page, error)
}
