package admin

import (
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

type watchedConn struct {
	net.Conn
	closedAt time.Time
}

func (c *watchedConn) Close() error {
	c.closedAt = time.Now()
	return nil
}

func TestNoRushOfConnectionsCutsAProbeBeforeItCanBeAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var limit connectionLimit
		probe, began := new(watchedConn), time.Now()
		limit.track(probe, http.StateNew)
		for range maxConnections {
			limit.track(new(watchedConn), http.StateNew)
		}
		if had := probe.closedAt.Sub(began); had != grace {
			t.Errorf("the probe had %s, want %s", had, grace)
		}
	})
}

func TestAProbeWaitsOneGraceForEachFullLoadBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var limit connectionLimit
		began := time.Now()
		for range 3*maxConnections + 1 {
			limit.track(new(watchedConn), http.StateNew)
		}
		if waited := time.Since(began); waited != 3*grace {
			t.Errorf("the last waited %s, want %s", waited, 3*grace)
		}
	})
}
