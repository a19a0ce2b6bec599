package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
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

// download has a browser save an answer of the API, under the name of the cluster.
func (c *console) download(answer http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := strings.Trim(notInFileName.ReplaceAllString(c.cluster(), "-")+"-"+path.Base(r.URL.Path), "-")
		w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
		answer.ServeHTTP(w, r)
	})
}

var notInFileName = regexp.MustCompile(`\W+`)

// csvOf returns the address of a command's answer to some words, as the file of that name.
func csvOf(name string, w history.Words) string {
	return address{page: name + ".csv"}.with("csv", "true").
		with("stream", w.Stream).with("topic", w.Topic).with("user", w.User).
		with("at", w.At).with("op", w.Op).with("since", w.Since).with("until", w.Until).
		with("streams", w.Streams).with("groups", w.Groups).String()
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

func readWords(rawQuery string, keys []string) (words history.Words, format history.Format, err error) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return words, format, &history.WordError{Name: "the query", Problem: "is not URL-encoded"}
	}
	for key, values := range query {
		if !slices.Contains(keys, key) && key != "json" {
			return words, format, &history.WordError{
				Name:    fmt.Sprintf("%.40q", key),
				Problem: "is not a query key here: use " + strings.Join(keys, ", "),
			}
		}
		isList := key == "streams" || key == "groups"
		if len(values) > 1 && !isList {
			return words, format, &history.WordError{Name: key, Problem: "is given more than once: choose one"}
		}
	}
	if err := refuseBlankName(query, keys); err != nil {
		return words, format, err
	}
	words = history.Words{
		Stream:  query.Get("stream"),
		Topic:   query.Get("topic"),
		User:    query.Get("user"),
		At:      readTime(query, "at"),
		Op:      query.Get("op"),
		Since:   readTime(query, "since"),
		Until:   readTime(query, "until"),
		Where:   query.Get("where"),
		Streams: strings.Join(query["streams"], ","),
		Groups:  strings.Join(query["groups"], ","),
	}
	words.Follow, err = readSwitch(query, "follow")
	if err != nil {
		return words, format, err
	}
	asCSV, err := readSwitch(query, "csv")
	if asCSV {
		return words, history.CSV, err
	}
	return words, history.JSON, err
}

// refuseBlankName keeps a script's unset variable from widening a question, as the commands do.
func refuseBlankName(query url.Values, keys []string) error {
	isBlank := func(key string) bool { return query.Has(key) && query.Get(key) == "" }
	isAccess := slices.Contains(keys, "topic")
	switch {
	case isBlank("user"):
		return &history.WordError{Name: "user", Problem: "is empty: leave it out to ask about everyone"}
	case isAccess && isBlank("stream"):
		return &history.WordError{Name: "stream", Problem: "is empty: leave it out to ask about everything"}
	}
	return nil
}

// lostPlus finds the offset of a time that was pasted into a URL, where a plus stands for a space.
var lostPlus = regexp.MustCompile(`(T[\d:.]+) (\d\d:\d\d)$`)

func readTime(query url.Values, key string) string {
	return lostPlus.ReplaceAllString(query.Get(key), "$1+$2")
}

// readSwitch takes the key alone for true, as with a flag.
func readSwitch(query url.Values, key string) (bool, error) {
	value := query.Get(key)
	if value == "" {
		return query.Has(key), nil
	}
	on, err := strconv.ParseBool(value)
	if err != nil {
		return false, &history.WordError{Name: key, Problem: "is neither true nor false"}
	}
	return on, nil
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
