package webhook

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var headerName = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")

// reservedHeaders frame or sign a request, so another value would break it.
var reservedHeaders = []string{
	"Connection", "Content-Length", "Host", "Trailer", "Transfer-Encoding", "Upgrade",
	"Webhook-Id", "Webhook-Signature", "Webhook-Timestamp",
}

// parseHeaders names a wrong entry by its place, since even its name may be a part of a secret.
func (c *Config) parseHeaders(list string, hasAuthorization bool) (http.Header, error) {
	headers := http.Header{}
	var mistakes []error
	for i, entry := range strings.Split(list, ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		name, value, err := parseHeader(entry)
		if err != nil {
			mistakes = append(mistakes, c.mistake("HEADERS", fmt.Sprintf("entry %d %v", i+1, err)))
			continue
		}
		headers.Add(name, value)
	}
	if hasAuthorization && headers["Authorization"] != nil {
		problem := fmt.Sprintf("it gives a second authorization, beside %sAUTHORIZATION or the URL's user: give only one", c.SettingPrefix)
		mistakes = append(mistakes, c.mistake("HEADERS", problem))
	}
	return headers, errors.Join(mistakes...)
}

func parseHeader(entry string) (name, value string, err error) {
	name, encoded, paired := strings.Cut(entry, "=")
	name = http.CanonicalHeaderKey(strings.TrimSpace(name))
	if !paired || !headerName.MatchString(name) {
		return "", "", errors.New("must be Name=value, with a comma in the value written as %2C")
	}
	if slices.Contains(reservedHeaders, name) {
		return "", "", errors.New("is a header that frames or signs the request, which only the bridge sets")
	}
	value, err = url.PathUnescape(strings.TrimSpace(encoded))
	if err != nil {
		return "", "", errors.New("has a % that begins no escape: write it as %25")
	}
	if strings.ContainsFunc(value, unicode.IsControl) {
		return "", "", errors.New("holds a line break or another control character")
	}
	return name, value, nil
}
