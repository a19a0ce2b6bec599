package client

import (
	"errors"
	"net/http"
	"testing"

	"iggybridge/connector/iggy"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/internal/test/vectors"
)

// Cursors and tokens are opaque to the client, so only the server can refuse one for what is inside.
func TestRefusedVectorsAreRefused(t *testing.T) {
	_, client := cluster(t, iggytest.Options{})
	refused := func(t *testing.T, q iggy.Query) {
		_, invalid := q.Encode()
		_, err := client.Reader().Read(t.Context(), q)
		if api, ok := errors.AsType[*apiError](err); invalid == nil && (!ok || api.status != http.StatusBadRequest) || err == nil {
			t.Errorf("%+v gave %v, want a refusal", q, err)
		}
	}
	vectors.Each(t, "refused_query_inputs", func(t *testing.T, v vectors.Vector) {
		q := iggy.Query{From: iggy.From(v.Input.Start), Token: iggy.PageToken(v.Input.PageToken), Since: v.Input.Since, Until: v.Input.Until, Limit: v.Input.Limit}
		for _, name := range v.Input.Groups {
			q.Groups |= iggy.GroupNamed(name)
		}
		refused(t, q)
	})
	vectors.Each(t, "refused_cursor_texts", func(t *testing.T, v vectors.Vector) { refused(t, iggy.Query{After: iggy.Cursor(v.Text), Limit: 1}) })
	vectors.Each(t, "refused_page_token_texts", func(t *testing.T, v vectors.Vector) {
		refused(t, iggy.Query{From: iggy.Current, Token: iggy.PageToken(v.Text), Groups: iggy.Streams, Limit: 1})
	})
}
