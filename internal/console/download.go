package console

import (
	"net/http"
	"path"
	"regexp"
	"strings"

	"iggybridge/internal/history"
)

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
