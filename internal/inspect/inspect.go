// Package inspect reads a sink as a consumer would. The Verify functions compare
// it with the server, and the Tail functions print it for a person.
//
// There is one of each for a feed of events, a state sink and a route. [VerifyFile] needs no server.
package inspect

import (
	"bytes"
	"context"
	"strconv"
	"strings"
	"unicode/utf8"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/feed"
)

// A Scan reads a sink from its start: to its present end, or until ctx ends if
// follow is set. Only Subject and Body are set, and Body is nil for a deleted
// key. A state sink includes [connector.StatusKey].
type Scan func(ctx context.Context, follow bool, visit func(connector.Message) error) error

func (scan Scan) toEnd(ctx context.Context, visit func(connector.Message) error) error {
	return scan(ctx, false, visit)
}

func (scan Scan) follow(ctx context.Context, visit func(connector.Message) error) error {
	return scan(ctx, true, visit)
}

// Strict returns a scan of a feed that fails with a [*feed.UntrustedError] at an event that does not pass the check.
// It cannot follow.
func (scan Scan) Strict(check feed.Check) Scan {
	return func(ctx context.Context, _ bool, visit func(connector.Message) error) error {
		read := func(take func(string, []byte) error) error {
			return scan.toEnd(ctx, func(m connector.Message) error { return take(m.Subject, m.Body) })
		}
		return feed.CheckEach(check, read, func(subject string, body []byte, distrust error) error {
			if distrust != nil {
				if e, err := event.Decode(body); err == nil { // anything else is foreign anyway
					return &feed.UntrustedError{Event: e, Why: distrust}
				}
			}
			return visit(connector.Message{Subject: subject, Body: bytes.Clone(body)})
		})
	}
}

// foreignLine tells of a message that no bridge would have written there.
func foreignLine(body []byte) string { return "foreign message: " + printable(body) }

// printable makes the start of any bytes safe for a terminal, and leaves JSON readable.
func printable(text []byte) string {
	const limit = 2000
	var b strings.Builder
	for _, r := range string(text) {
		if b.Len() >= limit {
			return b.String() + "…"
		}
		if strconv.IsPrint(r) && r != utf8.RuneError {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}
