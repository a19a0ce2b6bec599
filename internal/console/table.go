package console

import (
	"fmt"
	"slices"
	"strconv"
)

// pageSize is the number of rows or entries on a full page.
const pageSize = 50

// A table is one page of a list.
type table[Row any] struct {
	Title   string
	Columns []string
	Rows    []Row
	// Empty is shown in place of no rows.
	Empty string
	Total int
	// Range says which rows these are, if there are others. Previous and Next lead to them.
	Range, Previous, Next string
}

// paged returns a table that is yet to be given its texts. The key "NAME_page" of the query chooses its page.
func paged[Item, Row any](here address, name string, items []Item, row func(Item) Row) table[Row] {
	t := table[Row]{Total: len(items)}
	pages := slices.Collect(slices.Chunk(items, pageSize))
	if len(pages) == 0 {
		return t
	}
	key := name + "_page"
	current, _ := strconv.Atoi(here.Get(key)) // or else it is the first
	current = min(max(current, 1), len(pages))
	for _, item := range pages[current-1] {
		t.Rows = append(t.Rows, row(item))
	}
	if len(pages) > 1 {
		skipped := (current - 1) * pageSize
		t.Range = fmt.Sprintf("%s to %s of %s", number(skipped+1), number(skipped+len(t.Rows)), number(t.Total))
	}
	if current > 1 {
		t.Previous = here.with(key, strconv.Itoa(current-1)).String()
	}
	if current < len(pages) {
		t.Next = here.with(key, strconv.Itoa(current+1)).String()
	}
	return t
}

// cells returns a row whose first cell may be a link.
func cells(first link, others ...string) []link {
	row := []link{first}
	for _, text := range others {
		row = append(row, link{Text: text})
	}
	return row
}
