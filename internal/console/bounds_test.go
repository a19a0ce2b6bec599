package console_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"iggybridge/connector"
	"iggybridge/internal/console"
)

// A silentFeed is a broker that never answers.
type silentFeed struct{ connector.FeedReader }

func (silentFeed) Offsets(ctx context.Context) (first, end int64, err error) {
	<-ctx.Done()
	return 0, 0, ctx.Err()
}

func TestAQuestionWaitsEightSecondsForItsTurnAndThirtyForItsAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := console.Pages(console.Config{
			Feed: silentFeed{}, Token: func() (string, error) { return viewToken, nil }, Logger: slog.New(slog.DiscardHandler),
		})["/api/"]
		type outcome struct {
			code int
			took time.Duration
		}
		got := make([]outcome, 3)
		var askers sync.WaitGroup
		for i := range got {
			askers.Go(func() {
				began, answer, request := time.Now(), httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/api/show", nil)
				request.Header.Set("Authorization", "Bearer "+viewToken)
				api.ServeHTTP(answer, request)
				got[i] = outcome{answer.Code, time.Since(began)}
			})
			synctest.Wait()
		}
		askers.Wait()
		tooSlow := outcome{http.StatusGatewayTimeout, 30 * time.Second}
		if want := []outcome{tooSlow, tooSlow, {http.StatusTooManyRequests, 8 * time.Second}}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
