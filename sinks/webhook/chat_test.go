package webhook_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/sinks/webhook"
)

var chatFormats = []webhook.Format{webhook.Slack, webhook.Discord, webhook.Teams}

// lines reads a post as its service would, and fails if that would refuse it or act on its markup.
func (r request) lines(t *testing.T, format webhook.Format) []string {
	t.Helper()
	var post struct {
		Text, Content, Type string
		Markup              *bool                     `json:"mrkdwn"`
		Mentions            struct{ Parse *[]string } `json:"allowed_mentions"`
		Attachments         [1]struct {
			ContentType string
			Content     struct {
				Type, Version string
				Body          []struct {
					Type    string
					Inlines [1]struct{ Type, Text string }
				}
			}
		}
	}
	ok(t, json.Unmarshal(r.body, &post))
	valid := r.header.Get("Content-Type") == "application/json" && utf8.Valid(r.body)
	var lines []string
	switch format {
	case webhook.Slack:
		lines = strings.Split(post.Text, "\n")
		valid = valid && len(post.Text) <= 4000 && post.Markup != nil && !*post.Markup
	case webhook.Discord:
		lines = strings.Split(post.Content, "\n")
		valid = valid && len(post.Content) <= 2000 && post.Mentions.Parse != nil && len(*post.Mentions.Parse) == 0
	default:
		card := post.Attachments[0]
		valid = valid && len(r.body) <= 14_000 && post.Type == "message"
		valid = valid && card.ContentType == "application/vnd.microsoft.card.adaptive" && card.Content.Type == "AdaptiveCard"
		for _, block := range card.Content.Body {
			lines = append(lines, block.Inlines[0].Text)
			valid = valid && block.Type == "RichTextBlock" && block.Inlines[0].Type == "TextRun"
		}
	}
	if !valid {
		t.Fatalf("%s would not take %.300s", format, r.body)
	}
	return lines
}

// postedLines returns those of the first post of the messages.
func postedLines(t *testing.T, cfg webhook.Config, messages ...connector.Message) []string {
	t.Helper()
	rec := receive(t, nil)
	ok(t, deliver(t, open(t, rec.URL, cfg), messages))
	return rec.got()[0].lines(t, cfg.Format)
}

func TestNoNameBecomesMarkupAMentionOrALink(t *testing.T) {
	t.Parallel()
	// In what is wanted, ° stands for a space of no width.
	for summary, want := range map[string][3]string{
		`"a.b", 1.5 GiB, 12:30:00`: {`"a.b", 1.5 GiB, 12:30:00`, `"a.b", 1.5 GiB, 12:30:00`, `"a.b", 1.5 GiB, 12:30:00`},
		"_tmp_ *old* `x` \\":       {"_tmp_ *old* `x` \\", "\\_tmp\\_ \\*old\\* \\`x\\` \\\\", "_tmp_ *old* `x` \\"},
		`<!here> <@1> &lt;`:        {`&lt;!here&gt; &lt;@1&gt; &amp;lt;`, `\<!here\> \<@1\> &lt;`, `<°!here> <°@1> &lt;`},
		`[a](https://evil.test)`:   {`[a](https:°//evil.°test)`, `\[a\](https:°//evil.°test)`, `[a](https:°//evil.°test)`},
		`@Everyone :x:fire: {{`:    {`@°Everyone :°x:°fire: {{`, `@°Everyone :°x:°fire: {{`, `@°Everyone :°x:°fire: {°{°`},
	} {
		for i, format := range chatFormats {
			got := postedLines(t, webhook.Config{Format: format}, message(1, "cascade", summary))
			if shown := strings.ReplaceAll(strings.Join(got, "\n"), "\u200b", "°"); shown != want[i] {
				t.Errorf("%s got %s: want %s", format, shown, want[i])
			}
		}
	}
}

func TestWaitingLinesAreJoinedInPostsASecondApart(t *testing.T) {
	t.Parallel()
	for _, format := range chatFormats {
		t.Run(string(format), func(t *testing.T) {
			t.Parallel()
			var all []connector.Message
			for id := range 130 {
				all = append(all, message(id, "record", fmt.Sprintf("deleted the topic of number %d", id)))
			}
			rec := receive(t, nil)
			ok(t, deliver(t, open(t, rec.URL, webhook.Config{Format: format, Cluster: "prod"}), all))
			next := 0
			posts := rec.got()
			for i, post := range posts {
				lines := post.lines(t, format)
				if lines[0] != "Iggy cluster prod:" || (i > 0 && post.at.Sub(posts[i-1].at) < time.Second) {
					t.Errorf("post %d comes too soon, or begins with %q", i, lines[0])
				}
				for _, line := range lines[1:] {
					if want := fmt.Sprintf("deleted the topic of number %d", next); line != want {
						t.Fatalf("got %q: want %q", line, want)
					}
					next++
				}
			}
			if next != len(all) || len(posts) > 3 {
				t.Errorf("got %d lines in %d posts", next, len(posts))
			}
		})
	}
}

func TestALineThatIsTooLongIsCutBetweenEscapes(t *testing.T) {
	t.Parallel()
	for format, c := range map[webhook.Format]struct{ letter, escaped string }{
		webhook.Slack:   {"&", "&amp;"},
		webhook.Discord: {"_", `\_`},
		webhook.Teams:   {"🦀", "🦀"},
	} {
		lines := postedLines(t, webhook.Config{Format: format, Cluster: "prod"}, message(1, "record", strings.Repeat(c.letter, 9000)))
		if rest := strings.ReplaceAll(lines[1], c.escaped, ""); rest != "…" || len(lines[1]) < 1900 {
			t.Errorf("%s got %d bytes that end in %q", format, len(lines[1]), rest)
		}
	}
}

func TestOnlyALateLineHasItsTime(t *testing.T) {
	t.Parallel()
	at := func(when time.Time) connector.Message {
		e := event.Event{ID: "1", Type: "iggy.entity.gap", Time: when, Data: []byte(`{"summary":"a gap"}`)}
		return connector.Message{ID: e.ID, Type: e.Type, Body: e.Encode()}
	}
	lines := postedLines(t, webhook.Config{Format: webhook.Slack}, at(time.Date(2025, 3, 2, 9, 14, 5, 0, time.UTC)), at(time.Now()), at(time.Time{}))
	if got := strings.Join(lines, "|"); got != "2025-03-02 09:14:05 UTC: a gap|a gap|a gap" {
		t.Errorf("got %s", got)
	}
}

func TestARefusalInTheBodyOfA200IsOne(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		format     webhook.Format
		body, says string
	}{
		{webhook.Slack, `{"ok":false,"error":"invalid_auth"}`, "(invalid_auth): check that " + prefix + "TO"},
		{webhook.Slack, `channel_not_found`, "channel_not_found"},
		{webhook.Slack, `{"ok":false,"error":"s3cret"}`, "refusal"},
		{webhook.Discord, `{"code":10015,"message":"Unknown Webhook"}`, "Unknown Webhook"},
		{webhook.Teams, `{"ok":false}`, "refusal"},
		{webhook.Teams, "Webhook message delivery failed with error: Microsoft Teams endpoint returned HTTP error 429 with ContextId s3cret", "HTTP 429"},
		{webhook.Slack, "ok", ""},
		{webhook.Discord, `{"id":"1","content":"{\"ok\":false}"}`, ""},
		{webhook.Teams, "1", ""},
		{webhook.CloudEvents, `{"ok":false}`, ""},
	} {
		rec := receive(t, func(_ int, w http.ResponseWriter, r *http.Request) {
			if waits := r.URL.RawQuery == "wait=true"; waits != (c.format == webhook.Discord) {
				t.Errorf("%s got the query %q", c.format, r.URL.RawQuery)
			}
			_, _ = io.WriteString(w, c.body)
		})
		err := open(t, rec.URL, webhook.Config{Format: c.format}).Publish(t.Context(), messages(1, 1))
		if c.says == "" {
			ok(t, err)
		} else if wait := busy(t, err, c.says); wait <= 0 {
			t.Errorf("it asks for %s", wait)
		}
	}
}

func TestAPostThatIsRefusedAsTooLargeIsSplitAndThenCut(t *testing.T) {
	t.Parallel()
	rec := receive(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > 1000 {
			_, _ = io.WriteString(w, "Webhook message delivery failed with error: Microsoft Teams endpoint returned HTTP error 413")
		}
	})
	sink := open(t, rec.URL, webhook.Config{Format: webhook.Teams})
	ok(t, deliver(t, sink, []connector.Message{message(1, "record", strings.Repeat("x", 1000)), message(2, "record", strings.Repeat("y", 600))}))
	posts := rec.got()
	cut, next := posts[len(posts)-2].lines(t, webhook.Teams), posts[len(posts)-1].lines(t, webhook.Teams)
	if !strings.HasSuffix(cut[0], "x…") || next[0] != strings.Repeat("y", 600) {
		t.Errorf("got %q and %q", cut, next)
	}
}
