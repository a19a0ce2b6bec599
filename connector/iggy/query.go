package iggy

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// MaxLimit is the most records or items that one page can hold.
const MaxLimit = 1000

// A Cursor names the end of a page in one history. It is opaque, and valid on every node.
type Cursor string

// A PageToken continues a listing of the current state. It is opaque.
type PageToken string

var cursorShape = regexp.MustCompile(`^mc1_[\w-]{59}$`)

// ParseCursor checks the shape of a cursor. Only the server can tell whether it names a record.
func ParseCursor(text string) (Cursor, error) {
	if !cursorShape.MatchString(text) {
		return "", errors.New(`a cursor is "mc1_" and 59 characters of base64url`)
	}
	return Cursor(text), nil
}

func parsePageToken(text string) (PageToken, error) {
	if rest, ok := strings.CutPrefix(text, "cs1_"); !ok || rest == "" {
		return "", errors.New(`a page token is "cs1_" and more`)
	}
	return PageToken(text), nil
}

// From is where a query without a cursor starts.
type From string

const (
	// Earliest starts at the oldest op from which every selected ring is complete.
	Earliest From = "earliest"
	// Latest returns no records, only the cursor of the newest one.
	Latest From = "latest"
	// Current lists the state as items. Its pages are not a snapshot: the
	// state moves while they are read.
	Current From = "current"
)

// A Query asks for one page. It sets exactly one of From and After.
type Query struct {
	From  From
	After Cursor
	// Token continues a listing from Current.
	Token PageToken
	// Groups selects the records or items. The empty set means All.
	Groups Groups
	// Since and Until are inclusive bounds in microseconds since 1970, or zero
	// for none. A page that Until cuts short looks like an idle log.
	Since, Until uint64
	// Limit is the most records or items to return, from 1 to MaxLimit.
	Limit int

	// LogID and MinHead are what the caller already knows of the history. They
	// are not sent: an answer from another log id counts as Reset, and one from
	// a head below MinHead as Behind.
	LogID   string
	MinHead uint64
	// Newest asks every node, and takes the answer with the highest head.
	Newest bool
}

// Encode returns the URL query, or the rule by which the server would refuse it.
func (q Query) Encode() (string, error) {
	if err := q.validate(); err != nil {
		return "", fmt.Errorf("invalid query: %w", err)
	}
	var pairs []string
	add := func(key, value string) {
		if value != "" && value != "0" {
			pairs = append(pairs, key+"="+value)
		}
	}
	add("from", string(q.From))
	add("after", string(q.After))
	add("current_after", url.QueryEscape(string(q.Token)))
	if !q.Groups.Has(future) {
		add("groups", q.Groups.String())
	}
	add("since", strconv.FormatUint(q.Since, 10))
	add("until", strconv.FormatUint(q.Until, 10))
	add("limit", strconv.Itoa(q.Limit))
	return strings.Join(pairs, "&"), nil
}

func (q Query) validate() error {
	knownFrom := q.From == Earliest || q.From == Latest || q.From == Current
	bounded := q.Since != 0 || q.Until != 0
	switch {
	case (q.From == "") == (q.After == ""):
		return errors.New("set exactly one of From and After")
	case q.From != "" && !knownFrom:
		return fmt.Errorf("From is %q: use Earliest, Latest or Current", q.From)
	case q.Token != "" && q.From != Current:
		return errors.New("a page token needs From: Current")
	case q.From == Current && q.Groups != q.Groups.WithParents():
		return errors.New("a listing of the current state must select the parents of its groups")
	case bounded && (q.From == Latest || q.From == Current):
		return errors.New("time bounds need Earliest or a cursor")
	case q.Until != 0 && q.Since > q.Until:
		return errors.New("the time bounds are the wrong way round")
	case q.Limit < 1 || q.Limit > MaxLimit:
		return fmt.Errorf("the limit must be from 1 to %d", MaxLimit)
	}
	if q.After != "" {
		if _, err := ParseCursor(string(q.After)); err != nil {
			return err
		}
	}
	if q.Token != "" {
		if _, err := parsePageToken(string(q.Token)); err != nil {
			return err
		}
	}
	return nil
}
