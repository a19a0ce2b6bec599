package app

import (
	"bufio"
	"fmt"
	"strings"
	"testing"
)

func TestProgressIsWipedBeforeAnAnswerReachesTheTerminal(t *testing.T) {
	var terminal strings.Builder
	s := &screen{out: bufio.NewWriter(&terminal), atOnce: true, status: &terminal}
	s.progress(1, 4)
	fmt.Fprintln(s, "the answer")
	if got := terminal.String(); got != "\rReading the feed: 25%\r\x1b[Kthe answer\n" {
		t.Errorf("the terminal got %q", got)
	}
}
