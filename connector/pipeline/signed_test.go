package pipeline_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"iggybridge/connector"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy/iggytest"
	"iggybridge/connector/signature"
	"iggybridge/internal/test/testkey"
)

var ourKey = testkey.Named("ours")

func (r *rig) sign() {
	keys, err := signature.NewKeyring(
		func() (string, error) { return ourKey.Private, nil },
		func() (string, error) { return "", nil })
	must(r.t, err)
	r.cfg.Keys = keys
}

// expireWholeListings has the activity ring wrap during each listing, no faster than b reads it.
func (r *rig) expireWholeListings(b *bridge) {
	r.onListing(func(_ http.ResponseWriter, req *http.Request) bool {
		for i := 0; i < 20 && req.URL.Query().Has("current_after"); i++ {
			r.sim.ChurnActivity(4)
			for head := r.sim.HeadOp(); b.Status().HeadOp < head && req.Context().Err() == nil; {
				time.Sleep(time.Millisecond)
			}
		}
		return false
	})
}

func TestOnlySignedSessionsAreTakenFromTheFeedIntoASnapshot(t *testing.T) {
	t.Parallel()
	for _, forged := range []bool{false, true} {
		t.Run(fmt.Sprint("forged ", forged), func(t *testing.T) {
			r := newRig(t, iggytest.Options{ActivityCapacity: 50})
			r.sign()
			r.sim.Populate(1100)
			for range 200 { // more than are closed meanwhile
				r.sim.OpenSession()
			}
			b := r.catchUp(r.start())
			if forged {
				r.tamper(func() {
					for i, m := range r.messages {
						if m.Type == event.TypePrefix+"item.sessions" {
							r.messages[i].Body = bytes.Replace(m.Body, []byte(`"data":{`), []byte(`"data":{"forged":true,`), 1)
						}
					}
				})
			}
			before := len(r.snapshot())
			r.expireWholeListings(b)
			must(t, b.RequestRebuild())
			b.await("the rebuild to end or fail", func(s connector.Status) bool {
				return s.Rebuilds[event.Requested] == 1 || forged && s.Errors[connector.CauseRebuild] > 0
			})

			isBad := func(m connector.Message) bool {
				return bytes.Contains(m.Body, []byte("forged")) || !ourKey.Signed(m.Body)
			}
			published := r.snapshot()[before:]
			if i := slices.IndexFunc(published, isBad); i >= 0 {
				t.Errorf("it published %s", published[i].Body)
			}
		})
	}
}
