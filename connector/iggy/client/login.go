package client

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"iggybridge/connector/iggy"
)

// errLoginNotHonoured is no refusal for good: a node that restarts right after a login causes it too.
var errLoginNotHonoured = errors.New("the login succeeded, but its token was refused at once: " +
	"give each node's own address in BRIDGE_IGGY_URL, not a load balancer's, and see that the node's JWT encoding and decoding secrets are equal")

const longestPause = 30 * time.Second

// refusals remembers that a node turns the client away. Each login costs Iggy an Argon2 hash, so
// while another node serves, this one is asked less and less often.
type refusals struct {
	log *slog.Logger

	mu    sync.Mutex
	pause time.Duration // zero while the node accepts the client
	until time.Time
}

func (r *refusals) note(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case errors.Is(err, iggy.ErrRefused) || errors.Is(err, errLoginNotHonoured):
		if r.pause == 0 {
			r.log.Warn("an Iggy node refuses the bridge, and cannot stand in for another", "error", err)
		}
		r.pause = min(2*max(r.pause, surveyInterval), longestPause)
		jitter := rand.N(r.pause / 4)
		r.until = time.Now().Add(r.pause - jitter)
	case err == nil && r.pause > 0:
		r.log.Info("the Iggy node accepts the bridge again")
		r.pause = 0
		r.until = time.Time{}
	}
}

// paused reports whether the node should be asked only if no other can serve.
func (r *refusals) paused() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Now().Before(r.until)
}

// bearer returns the node's token, after a login if there is none or it is the refused one.
func (n *node) bearer(ctx context.Context, refused string) (token string, fresh bool, err error) {
	select {
	case n.loginTurn <- struct{}{}:
		defer func() { <-n.loginTurn }()
	case <-ctx.Done():
		return "", false, ctx.Err()
	}
	if n.token != "" && n.token != refused {
		return n.token, false, nil
	}
	n.token, err = n.login(ctx)
	return n.token, true, err
}

func (n *node) login(ctx context.Context) (string, error) {
	credentials, err := n.credentials()
	if err != nil {
		return "", err
	}
	path := "/users/login"
	fields := map[string]string{"username": credentials.Username, "password": credentials.Password}
	if credentials.Token != "" {
		path = "/personal-access-tokens/login"
		fields = map[string]string{"token": credentials.Token}
	}
	payload, err := json.Marshal(fields)
	if err != nil {
		return "", err
	}
	body, err := n.call(ctx, request{
		method:  http.MethodPost,
		path:    path,
		payload: payload,
		secrets: []string{credentials.Password, credentials.Token},
	})
	if err != nil {
		return "", err
	}
	var answer struct {
		AccessToken struct {
			Token string `json:"token"`
		} `json:"access_token"`
	}
	err = json.Unmarshal(body, &answer)
	token := answer.AccessToken.Token
	if err != nil || token == "" || !isHeaderValue(token) {
		return "", errors.New("the answer holds no access token: is this Iggy's HTTP address?")
	}
	return token, nil
}

func isHeaderValue(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}
