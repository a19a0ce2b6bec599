package app

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"

	"iggybridge/internal/base/rawjson"
)

// A checklist prints one line for each check, unless it is quiet. It is also what check --json prints.
type checklist struct {
	OK     bool          `json:"ok"`
	Checks []checkResult `json:"checks"`
	quiet  bool
	// mu guards Checks, since a sink may warn from any goroutine.
	mu sync.Mutex
	// logID names Iggy's history, once a node has answered.
	logID string
}

type checkResult struct {
	Check  string  `json:"check"`
	Result verdict `json:"result"`
	Detail string  `json:"detail,omitempty"`
}

type verdict string

const (
	verdictOK   verdict = "ok"
	verdictWarn verdict = "warn"
	verdictFail verdict = "fail"
)

// verdictLabels have one width, and only a failure stands out.
var verdictLabels = map[verdict]string{verdictOK: "ok  ", verdictWarn: "warn", verdictFail: "FAIL"}

// cannotTell is how a [Checker] begins to say what there is no way to try. The manual promises these words.
const cannotTell = "cannot tell "

func (c *checklist) report(what string, err error) {
	if err != nil {
		c.OK = false
		c.add(verdictFail, what, err.Error())
		return
	}
	if subject, question, unsure := strings.Cut(what, ": "+cannotTell); unsure {
		c.add(verdictWarn, subject, cannotTell+question)
		return
	}
	c.add(verdictOK, what, "")
}

func (c *checklist) warn(what, format string, args ...any) {
	c.add(verdictWarn, what, fmt.Sprintf(format, args...))
}

func (c *checklist) add(result verdict, what, detail string) {
	detail = strings.ReplaceAll(detail, "\n", "; ")
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Checks = append(c.Checks, checkResult{Check: what, Result: result, Detail: detail})
	if c.quiet {
		return
	}
	line := verdictLabels[result] + "  " + what
	if detail != "" {
		line += ": " + detail
	}
	fmt.Println(line)
}

func (c *checklist) printJSON() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return printJSON(c)
}

// printJSON escapes what could steer a terminal.
func printJSON(value any) error {
	line, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = os.Stdout.Write(append(rawjson.Visible(line), '\n'))
	return err
}
