package webhook

const (
	// shortestLine is the size below which a chat line is not cut: no service's limit is so low.
	shortestLine = 200
	// growAfter is how many requests in a row must be taken before larger ones are tried.
	growAfter = 8
)

// An allowance bounds requests after one was refused for what it held. The zero value bounds nothing.
type allowance struct {
	// events bounds the events of a request, and line the first line of a chat post.
	events, line int
	// taken counts the requests since the bounds last changed.
	taken int
}

// of returns how many of so many events a request may hold.
func (a *allowance) of(events int) int {
	if a.events == 0 {
		return events
	}
	return min(events, a.events)
}

// shrink halves the next request, and reports false if it cannot be smaller than the refused one.
func (a *allowance) shrink(refused post) bool {
	switch {
	case len(refused.messages) > 1:
		*a = allowance{events: len(refused.messages) / 2}
	case refused.firstLine > shortestLine:
		*a = allowance{events: 1, line: max(refused.firstLine/2, shortestLine)}
	default:
		*a = allowance{} // size was not the cause, so what follows the cure need not be small
		return false
	}
	return true
}

func (a *allowance) noteTaken() {
	a.line = 0
	a.taken++
	if a.taken < growAfter {
		return
	}
	a.taken = 0
	a.events *= 2
	if a.events > maxBatchEvents {
		a.events = 0
	}
}
