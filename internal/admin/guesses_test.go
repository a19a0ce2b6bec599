package admin

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestWrongTokensAreSlowedAndSummedUpWhileTheRightOnePasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		guesses := NewGuesses("TOKEN", slog.New(slog.NewTextHandler(&log, nil)))
		request := httptest.NewRequest(http.MethodGet, "/", nil)
		began := time.Now()
		for range 100 {
			if guesses.Matches(request, "right", "a guess") {
				t.Fatal("a guess matches")
			}
		}
		if !guesses.Matches(request, "right", "right") {
			t.Error("the right token is locked out")
		}
		if took, want := time.Since(began), (100-freeGuesses)*guessDelay; took != want {
			t.Errorf("they took %s, want %s", took, want)
		}
		time.Sleep(guessPeriod)
		synctest.Wait()
		if got := log.String(); strings.Count(got, "\n") != 2 || !strings.Contains(got, "count=100") || strings.Contains(got, "a guess") {
			t.Errorf("the log is:\n%s", got)
		}
	})
}
