package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"iggybridge/internal/history"
)

// noteHeader carries what the commands print on stderr. A note that comes after the first line is only a trailer.
const noteHeader = "Iggybridge-Note"

// apiHandler serves a question, which takes these query keys.
func (c *console) apiHandler(question history.Question, keys ...string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !c.admits(r) {
			signInFirst.writeText(w)
			return
		}
		words, err := readWords(r.URL.RawQuery, keys)
		if err != nil {
			problemOf(err).writeText(w)
			return
		}
		answer, err := question(words, time.Now())
		if err != nil {
			problemOf(err).writeText(w)
			return
		}
		c.writeAnswer(r.Context(), w, words, answer)
	})
}

func (c *console) writeAnswer(ctx context.Context, w http.ResponseWriter, words history.Words, answer history.Answer) {
	const asJSON = true
	turns := c.folds
	if words.Follow {
		turns = c.follows
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("Trailer", noteHeader)
	out := &lineWriter{response: w, flushEach: words.Follow}
	err := c.query(ctx, turns, func(ctx context.Context, f history.Feed) error {
		f.Note = func(text string) { w.Header().Add(noteHeader, strconv.QuoteToASCII(text)) }
		return answer(ctx, f, out, asJSON)
	})

	followTimeIsUp := words.Follow && errors.Is(err, errTooSlow)
	if err == nil || followTimeIsUp {
		return
	}
	if out.began {
		panic(http.ErrAbortHandler) // breaks the connection, so that half an answer is not taken for a whole one
	}
	problemOf(err).writeText(w)
}

func readWords(rawQuery string, keys []string) (history.Words, error) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return history.Words{}, &history.WordError{Name: "the query", Problem: "is not URL-encoded"}
	}
	for key := range query {
		if !slices.Contains(keys, key) && key != "json" {
			return history.Words{}, &history.WordError{
				Name:    fmt.Sprintf("%.40q", key),
				Problem: "is not a query key here: use " + strings.Join(keys, ", "),
			}
		}
	}
	words := history.Words{
		Stream:  query.Get("stream"),
		Topic:   query.Get("topic"),
		At:      query.Get("at"),
		Op:      query.Get("op"),
		Since:   query.Get("since"),
		Until:   query.Get("until"),
		Where:   query.Get("where"),
		Streams: strings.Join(query["streams"], ","),
		Groups:  strings.Join(query["groups"], ","),
		Follow:  query.Has("follow"), // as with a flag, the key alone means true
	}
	if value := query.Get("follow"); value != "" {
		words.Follow, err = strconv.ParseBool(value)
		if err != nil {
			return history.Words{}, &history.WordError{Name: "follow", Problem: "is neither true nor false"}
		}
	}
	return words, nil
}

// A lineWriter writes the body of an answer, and remembers whether it has begun.
type lineWriter struct {
	response  http.ResponseWriter
	flushEach bool
	began     bool
}

func (w *lineWriter) Write(line []byte) (int, error) {
	w.began = true
	n, err := w.response.Write(line)
	if err == nil && w.flushEach {
		err = http.NewResponseController(w.response).Flush()
	}
	return n, err
}
