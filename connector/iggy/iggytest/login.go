package iggytest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const loginLifetime = time.Hour

// identity is who has proved to be a user, and how.
type identity struct {
	user       userRef
	passwordOp uint64
	secret     string // of the personal access token, if one was used
}

type login struct {
	identity
	expiry time.Time
}

type credentials struct {
	Username string `json:"username"`
	Password string `json:"password"`
	Token    string `json:"token"`
}

func (m *model) byPassword(c credentials, _ time.Time) (identity, *refusal) {
	for _, u := range ownedBy[user](m, root) {
		if u.name == c.Username && u.password == c.Password {
			return u.identify("")
		}
	}
	return identity{}, invalidCredentials
}

func (m *model) byToken(c credentials, now time.Time) (identity, *refusal) {
	if c.Token == Token {
		return mustFind[user](m, Root).identify(Token)
	}
	issued, known := m.secrets[c.Token]
	owner, _ := find[user](m, issued.user.key())
	held, _ := find[accessToken](m, issued.key())
	expired := issued.expiry != 0 && issued.expiry <= uint64(now.UnixMicro())
	ownerExists := known && owner.userRef == issued.user
	withdrawn := held != issued || expired
	if !ownerExists || owner.active && withdrawn { // an inactive owner is told so instead
		return identity{}, invalidAccessToken
	}
	return owner.identify(c.Token)
}

func (u user) identify(secret string) (identity, *refusal) {
	if !u.active {
		return identity{}, userInactive
	}
	return identity{u.userRef, u.passwordOp, secret}, nil
}

// stillProves reports whether neither the password nor the token behind a login has been withdrawn.
func (m *model) stillProves(who identity, now time.Time) bool {
	u, _ := find[user](m, who.user.key())
	current, why := u.identify("")
	if who.secret != "" {
		current, why = m.byToken(credentials{Token: who.secret}, now)
	}
	return why == nil && current == who
}

func (n *Node) serveLogin(w http.ResponseWriter, r *http.Request, check func(*model, credentials, time.Time) (identity, *refusal)) {
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		http.Error(w, "the body must be application/json", http.StatusUnsupportedMediaType)
		return
	}
	var c credentials
	if err := json.NewDecoder(r.Body).Decode(&c); err != nil {
		invalidCommand(err).send(w)
		return
	}
	token := rand.Text()
	now := n.cluster.opts.Now()
	expiry := now.Add(loginLifetime)
	unlock := n.lock()
	n.logins++
	who, why := check(n.cluster.model, c, now)
	if why == nil {
		n.issued[token] = login{who, expiry}
	}
	unlock()
	if why != nil {
		why.send(w)
		return
	}
	sendJSON(w, http.StatusOK, fmt.Appendf(nil, `{"user_id":%d,"access_token":{"token":"%s","expiry":%d}}`, who.user.id, token, expiry.Unix()))
}

// authorize returns nil for a request that may read the log.
func (n *Node) authorize(r *http.Request) *refusal {
	defer n.lock()()
	bearer, found := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !found {
		return missingBearer
	}
	m := n.cluster.model
	now := n.cluster.opts.Now()
	who, valid := n.bearerOf(bearer, now)
	if !valid {
		return unknownBearer
	}
	managesServers := mustFind[user](m, who.user.id).permissions[root]&manageServers != 0
	if !n.cluster.permitted || !managesServers {
		return notPermitted
	}
	return nil
}

// bearerOf takes a login token of this node, or a personal access token.
func (n *Node) bearerOf(token string, now time.Time) (who identity, valid bool) {
	m := n.cluster.model
	issued := n.issued[token]
	if now.Before(issued.expiry) && m.stillProves(issued.identity, now) {
		return issued.identity, true
	}
	who, why := m.byToken(credentials{Token: token}, now)
	return who, why == nil
}
