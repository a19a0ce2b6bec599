package admin

import (
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"iggybridge/internal/base/delay"
)

const (
	// guessPeriod is the time over which wrong tokens are counted.
	guessPeriod = time.Minute
	// freeGuesses in a period are taken for slips. Each further one waits for guessDelay.
	freeGuesses = 5
	guessDelay  = 500 * time.Millisecond
)

// Guesses checks what clients offer for one token. It slows the wrong offers and sums them up in the log.
// The right one never waits, so that nobody can lock others out.
type Guesses struct {
	log *slog.Logger

	mu sync.Mutex
	// wrong counts the offers of this period, and lastFrom is the address of the last.
	wrong    int
	lastFrom string
}

// NewGuesses takes the name of the token's setting, for the log.
func NewGuesses(setting string, log *slog.Logger) *Guesses {
	return &Guesses{log: log.With("setting", setting)}
}

// HasBearer reports whether a request's Authorization header holds the token.
func (g *Guesses) HasBearer(r *http.Request, token string) bool {
	scheme, offered, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && g.Matches(r, token, offered)
}

// Matches reports whether what a request offers is the token.
func (g *Guesses) Matches(r *http.Request, token, offered string) bool {
	if MatchesSecret(token, offered) {
		return true
	}
	if g.count(r.RemoteAddr) > freeGuesses {
		delay.Sleep(r.Context(), guessDelay, nil)
	}
	return false
}

func (g *Guesses) count(from string) (wrong int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.wrong++
	g.lastFrom = from
	if g.wrong == 1 {
		g.log.Warn("a wrong token was refused", "from", from)
		time.AfterFunc(guessPeriod, g.endPeriod)
	}
	return g.wrong
}

func (g *Guesses) endPeriod() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.wrong > 1 {
		g.log.Warn("wrong tokens were refused in the last minute", "count", g.wrong, "last_from", g.lastFrom)
	}
	g.wrong = 0
}
