package iggytest

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
)

const passwordLogin = `{"username":"` + Username + `","password":"` + Password + `"}`

func logIn(t *testing.T, n *Node, path, body string) string {
	t.Helper()
	_, reply := call(t, n.URL()+path, "", body)
	return parse[struct {
		AccessToken struct{ Token string } `json:"access_token"`
	}](t, reply).AccessToken.Token
}

func TestRefusalsCarryIggysCodes(t *testing.T) {
	s := start(t, Options{})
	n := s.Node(0)
	expect := func(path, bearer, body string, wantCode, wantID int) {
		t.Helper()
		code, reply := call(t, n.URL()+path, bearer, body)
		if code != wantCode || parse[struct{ ID int }](t, reply).ID != wantID {
			t.Errorf("%s: got %d %s, want %d with id %d", path, code, reply, wantCode, wantID)
		}
	}
	const changes = "/metadata/changes?from=latest"
	expect("/users/login", "", `{"username":"iggy","password":"wrong"}`, 400, 42)
	expect("/personal-access-tokens/login", "", `{"token":"wrong"}`, 401, 53)
	expect(changes, "", "", 401, 77)
	expect(changes, "wrong", "", 401, 40)
	expect(changes+"&limit=0", Token, "", 400, 3)
	s.SetPassword("rotated")
	expect("/users/login", "", passwordLogin, 400, 42)
	s.SetPermitted(false)
	expect(changes, Token, "", 403, 41)
	n.Intercept(Busy)
	expect("/users/login", "", passwordLogin, 503, 57)
	n.Intercept(TooOld)
	if code, reply := call(t, n.URL()+changes, Token, ""); code != http.StatusNotFound || len(reply) != 0 {
		t.Errorf("an old server answers %d %s", code, reply)
	}
	if n.Logins() != 3 || n.Requests() != 9 {
		t.Errorf("counted %d logins and %d requests", n.Logins(), n.Requests())
	}
}

func TestALoginLastsAnHourOnOneNodeUntilItRestarts(t *testing.T) {
	var seconds atomic.Int64
	s := start(t, Options{Nodes: 2, Now: func() time.Time { return time.Unix(seconds.Load(), 0) }})
	n := s.Node(0)
	works := func(n *Node, token string) bool {
		code, _ := call(t, changesURL(n, "from=latest"), token, "")
		return code == http.StatusOK
	}
	token := logIn(t, n, "/users/login", passwordLogin)
	if !works(n, token) || works(s.Node(1), token) {
		t.Error("the token is not valid on its own node alone")
	}
	n.Restart()
	if works(n, token) {
		t.Error("the token survived a restart")
	}
	token = logIn(t, n, "/personal-access-tokens/login", `{"token":"`+Token+`"}`)
	seconds.Add(3599)
	before := works(n, token)
	seconds.Add(1)
	if !before || works(n, token) {
		t.Error("the token does not last exactly an hour")
	}
}

func TestALoginEndsWithWhatProvedIt(t *testing.T) {
	const byPassword, byToken = "/users/login", "/personal-access-tokens/login"
	for name, c := range map[string]struct {
		path     string
		withdraw func(s *Server, id uint32)
		refusal  int
	}{
		"a new password":        {byPassword, func(s *Server, id uint32) { s.ChangePassword(id, "rotated") }, 42},
		"a deleted token":       {byToken, func(s *Server, id uint32) { s.As(id).DeleteToken("ci") }, 53},
		"a deactivated user":    {byToken, func(s *Server, id uint32) { s.SetActive(id, false) }, 47},
		"a user of the same id": {byToken, func(s *Server, id uint32) { s.DeleteUser(id); s.CreateUser("ada") }, 53},
	} {
		s := start(t, Options{})
		n, ada := s.Node(0), s.CreateUser("ada")
		body := `{"username":"ada","password":"` + Password + `","token":"` + s.As(ada).CreateToken("ci", time.Time{}) + `"}`
		token := logIn(t, n, c.path, body)
		expect := func(want int) {
			if code, reply := call(t, changesURL(n, "from=latest"), token, ""); code != want {
				t.Errorf("%s: got %d %s, want %d", name, code, reply, want)
			}
		}
		expect(http.StatusForbidden)
		s.Grant(ada, Global("manage_servers"))
		expect(http.StatusOK)
		c.withdraw(s, ada)
		expect(http.StatusUnauthorized)
		if _, reply := call(t, n.URL()+c.path, "", body); parse[struct{ ID int }](t, reply).ID != c.refusal {
			t.Errorf("%s: the next login got %s, want id %d", name, reply, c.refusal)
		}
	}
}

func TestADistantNodeTakesItsDelay(t *testing.T) {
	const delay = 40 * time.Millisecond
	n := start(t, Options{}).Node(0)
	n.SetDelay(delay)
	began := time.Now()
	get(t, n, "from=latest")
	if time.Since(began) < delay {
		t.Errorf("the answer took %s", time.Since(began))
	}
}

func TestANodeThatWasDownReturnsAtItsAddress(t *testing.T) {
	certified := httptest.NewTLSServer(nil) // lends its certificate, and a client that trusts it
	defer certified.Close()
	for _, opts := range []Options{{}, {TLS: certified.TLS}} {
		n := start(t, opts).Node(0)
		for _, down := range []bool{false, true, false} {
			n.SetDown(down)
			resp, err := certified.Client().Get(n.URL() + "/ping")
			if err == nil {
				resp.Body.Close()
			}
			if (err != nil) != down {
				t.Errorf("%s, down %t: %v", n.URL(), down, err)
			}
		}
	}
}
