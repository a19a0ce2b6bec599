package console

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"iggybridge/internal/history"
)

// wordsOf reads the keys that the pages and the API share. They have the names of the commands' flags.
func wordsOf(query url.Values) history.Words {
	return history.Words{
		Stream: query.Get("stream"),
		Topic:  query.Get("topic"),
		User:   query.Get("user"),
		At:     readTime(query, "at"),
		Op:     query.Get("op"),
		Since:  readTime(query, "since"),
		Until:  readTime(query, "until"),
	}
}

// readWords reads a query of the API, which may have only these keys.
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
	if err := refuseBlanks(query, keys); err != nil {
		return words, format, err
	}
	words = wordsOf(query)
	words.Where = query.Get("where")
	words.Streams = strings.Join(query["streams"], ",")
	words.Groups = strings.Join(query["groups"], ",")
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

// refuseBlanks keeps a script's unset variable from widening a question, or moving it to the present, as the commands do.
func refuseBlanks(query url.Values, keys []string) error {
	leftOutMeans := map[string]string{"user": "everyone", "topic": "everything", "at": "the present", "op": "the present"}
	if isAccess := slices.Contains(keys, "topic"); isAccess {
		leftOutMeans["stream"] = "everything"
	}
	for _, key := range keys {
		isBlank := query.Has(key) && query.Get(key) == ""
		if meaning := leftOutMeans[key]; isBlank && meaning != "" {
			return &history.WordError{Name: key, Problem: "is empty: leave it out to ask about " + meaning}
		}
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
