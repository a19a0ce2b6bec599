package webhook

import (
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"sort"
	"strings"
	"time"

	"iggybridge/connector"
)

const (
	// chatPace is the least time between two posts. Slack allows no more than one a second.
	chatPace = time.Second
	// lateAfter is the delay from which the time of a post would mislead about that of a change.
	lateAfter = time.Minute
)

// A chatService is all that differs between the chat formats.
type chatService struct {
	// limit bounds the sum of the sizes of a post's lines.
	limit int
	// size is what an escaped line counts towards the limit.
	size func(line string) int
	// escape makes a text read as it is.
	escape func(text string) string
	// body returns the JSON of a post.
	body func(lines []string) []byte
	// completeURL adds to the URL what the service should be asked for. It may be nil.
	completeURL func(*url.URL)

	// refusal tells from the body of a 2xx answer whether the post was refused after
	// all, and with which status it should have been. That is zero if the body does not say.
	refusal func(body []byte) (status int, refused bool)
	// reasons are the service's own words for a refusal, and the status that each amounts to.
	reasons map[string]int
	// webhook says what the URL must be, for a cure.
	webhook string
}

// pack joins as many lines as fit. If lineLimit is not zero, the first line is cut to that.
func (c *chatService) pack(messages []connector.Message, cluster string, lineLimit int) post {
	var lines []string
	room := c.limit
	if cluster != "" {
		heading := c.escape("Iggy cluster " + cluster + ":")
		lines = append(lines, heading)
		room -= c.size(heading)
	}

	now := time.Now()
	first := c.fit(lineOf(messages[0], now), cmp.Or(lineLimit, room))
	lines = append(lines, first)
	room -= c.size(first)
	count := 1
	for _, m := range messages[1:] {
		line := c.escape(lineOf(m, now))
		if c.size(line) > room {
			break
		}
		lines = append(lines, line)
		room -= c.size(line)
		count++
	}

	p := post{id: messages[0].ID, contentType: plainJSON, body: c.body(lines), messages: messages[:count], firstLine: c.size(first)}
	if count > 1 {
		p.id = jointID(p.messages)
	}
	return p
}

// fit escapes a text, and cuts it first if need be, so that no escape is cut in two.
func (c *chatService) fit(text string, room int) string {
	if whole := c.escape(text); c.size(whole) <= room {
		return whole
	}
	letters := []rune(text)
	cutTo := func(n int) string { return c.escape(string(letters[:n]) + "…") }
	tooMany := sort.Search(min(len(letters), room), func(n int) bool { return c.size(cutTo(n)) > room })
	return cutTo(max(tooMany-1, 0))
}

func lineOf(m connector.Message, now time.Time) string {
	var e struct {
		Time time.Time
		Data struct{ Summary string }
	}
	_ = json.Unmarshal(m.Body, &e) // an event with no summary is named by its type
	line := cmp.Or(e.Data.Summary, strings.TrimSpace(m.Type+" "+m.Subject))
	isLate := !e.Time.IsZero() && now.Sub(e.Time) > lateAfter
	if isLate {
		return e.Time.UTC().Format(time.DateTime) + " UTC: " + line
	}
	return line
}

// noWidth is a space that cannot be seen. It breaks what no option or escape of a service leaves alone.
const noWidth = "\u200b"

var (
	// bareLink matches what is made a link or a mention with no markup: a
	// scheme, a domain name, and the words that call a whole channel.
	bareLink = regexp.MustCompile(`://|\.\pL\pL|@(?i:here|channel|everyone|all)\b`)
	// emojiCodes matches the likes of :fire:, and a chain of them. It leaves the minutes of a time alone.
	emojiCodes = regexp.MustCompile(`(:([\w+-]*[A-Za-z+-][\w+-]*|\d{3,}))+:`)
)

// breakBareMarkup is what every service needs.
func breakBareMarkup(text string) string {
	text = emojiCodes.ReplaceAllStringFunc(text, func(codes string) string {
		opened := strings.TrimSuffix(codes, ":")
		return strings.ReplaceAll(opened, ":", ":"+noWidth) + ":"
	})
	return bareLink.ReplaceAllStringFunc(text, breakAfterFirstByte)
}

func breakAfterFirstByte(match string) string { return match[:1] + noWidth + match[1:] }

// sizeWithBreak counts bytes, which are never fewer than the characters that a service counts.
func sizeWithBreak(line string) int { return len(line) + len("\n") }

// saysNotOK knows the refusal of Slack's API, which other services and relays have copied.
func saysNotOK(body []byte) bool {
	var answer struct{ OK *bool }
	_ = json.Unmarshal(body, &answer) // most acknowledgements are not JSON
	return answer.OK != nil && !*answer.OK
}

func encode(textsAndNumbers any) []byte {
	data, _ := json.Marshal(textsAndNumbers) // these cannot fail
	return data
}
