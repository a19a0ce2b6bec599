package history

import (
	"encoding/csv"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// A sheet writes CSV for a spreadsheet. Its header waits for the first row or
// the end, so that a refusal leaves no output.
type sheet struct {
	out  io.Writer
	rows *csv.Writer
	// header is nil once it is written.
	header []string
}

// byteOrderMark makes Excel read UTF-8.
const byteOrderMark = "\uFEFF"

func newSheet(out io.Writer, header ...string) *sheet {
	rows := csv.NewWriter(out)
	rows.UseCRLF = true
	return &sheet{out: out, rows: rows, header: header}
}

// write takes cells that are our own words, or come from textCell or numberCell.
func (s *sheet) write(cells ...string) error {
	if err := s.finish(); err != nil {
		return err
	}
	return s.rows.WriteAll([][]string{cells})
}

// finish writes the header if no row has. A nil sheet has none.
func (s *sheet) finish() error {
	if s == nil || s.header == nil {
		return nil
	}
	header := s.header
	s.header = nil
	if _, err := io.WriteString(s.out, byteOrderMark); err != nil {
		return err
	}
	return s.rows.WriteAll([][]string{header})
}

const formulaSigns = `[=+\-@＝＋－＠]`

var (
	// notPlainText finds what a spreadsheet would take for a formula, a number, a date or a truth value.
	notPlainText = regexp.MustCompile(`(?i)^[\s\pZ]*(?:` + formulaSigns + `|'|(?:true|false|[\d\s.,:/%$€£()+\-e]*\d[\d\s.,:/%$€£()+\-]*|` +
		`(?:\d+[\s\-/]?)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[\s\-/]?\d+|\d+[\s\-/]?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|am|pm))\s*$)`)
	// formulaAfterSemicolon would begin a cell where lists are parted by semicolons.
	formulaAfterSemicolon = regexp.MustCompile(`;([\s\pZ"]*` + formulaSigns + `)`)
)

// textCell makes others' text safe: what cannot be seen is spelled out, and an apostrophe marks what must stay text.
func textCell(text string) string {
	var visible strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			visible.WriteRune(r)
		} else {
			visible.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	cell := visible.String()
	if strings.Contains(cell, ";") {
		cell = formulaAfterSemicolon.ReplaceAllString(cell, ";'$1")
	}
	if notPlainText.MatchString(cell) {
		return "'" + cell
	}
	return cell
}

// numberCell keeps as text what a spreadsheet would round.
func numberCell(n uint64) string {
	const mostDigits = 15
	digits := strconv.FormatUint(n, 10)
	if len(digits) > mostDigits {
		return "'" + digits
	}
	return digits
}
