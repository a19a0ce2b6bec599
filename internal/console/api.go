package console

import (
	"context"
	"errors"
	"net/http"
	"strconv"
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
		words, format, err := readWords(r.URL.RawQuery, keys)
		if err != nil {
			problemOf(err).writeText(w)
			return
		}
		answer, err := question(words, time.Now().UTC())
		if err != nil {
			problemOf(err).writeText(w)
			return
		}
		c.writeAnswer(r.Context(), w, words, format, answer)
	})
}

func (c *console) writeAnswer(ctx context.Context, w http.ResponseWriter, words history.Words, format history.Format, answer history.Answer) {
	turns := c.folds
	if words.Follow {
		turns = c.follows
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	if format == history.CSV {
		w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	}
	w.Header().Set("Trailer", noteHeader)
	out := &lineWriter{response: w, flushEach: words.Follow}
	err := c.query(ctx, turns, func(ctx context.Context, f history.Feed) error {
		f.Note = func(text string) { w.Header().Add(noteHeader, strconv.QuoteToASCII(text)) }
		return answer(ctx, f, out, format)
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
