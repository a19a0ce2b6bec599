package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"iggybridge/internal/admin"
)

const (
	cookieName  = "iggybridge_view"
	sessionTime = 12 * time.Hour
)

var signInFirst = &problem{
	Code: http.StatusUnauthorized,
	Text: `send the header "Authorization: Bearer" with the value of BRIDGE_VIEW_TOKEN`,
}

// token returns "" if it cannot be had, which lets nobody in.
func (c *console) token() string {
	token, err := c.cfg.Token()
	if err != nil {
		c.cfg.Logger.Warn("the console lets nobody in", "error", err)
		return ""
	}
	return strings.TrimSpace(token)
}

// sessionCookie returns a cookie's value: the Unix time of its end, signed with the token.
// So it does not hold the token, every bridge with that token takes it, and a new token ends it.
func sessionCookie(token string, end int64) string {
	digits := strconv.FormatInt(end, 10)
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte("console session until " + digits))
	return digits + "." + hex.EncodeToString(mac.Sum(nil))
}

func (c *console) admits(r *http.Request) bool {
	token := c.token()
	if token == "" {
		return false
	}
	return admin.HasBearer(r, token) || hasSession(r, token)
}

func hasSession(r *http.Request, token string) bool {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return false
	}
	digits, _, _ := strings.Cut(cookie.Value, ".")
	end, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || time.Now().Unix() >= end {
		return false
	}
	return admin.MatchesSecret(sessionCookie(token, end), cookie.Value)
}

// A signInForm leads on to Next, which is relative to /ui/. It travels in
// the address, since it can be longer than the admin server lets a body be.
type signInForm struct {
	Next  string
	Wrong bool
}

func (c *console) askToSignIn(w http.ResponseWriter, form signInForm) {
	c.render(w, "sign-in", signInFirst, form)
}

func (c *console) signIn(w http.ResponseWriter, r *http.Request) {
	token := c.token()
	next := ownPage(r.URL.Query().Get("next"))
	if !admin.MatchesSecret(token, r.PostFormValue("token")) {
		c.cfg.Logger.Warn("a sign-in to the console was refused", "from", r.RemoteAddr)
		c.askToSignIn(w, signInForm{Next: next, Wrong: true})
		return
	}
	end := time.Now().Add(sessionTime).Unix()
	setCookie(w, r, sessionCookie(token, end), int(sessionTime.Seconds()))
	redirect(w, next)
}

func signOut(w http.ResponseWriter, r *http.Request) {
	setCookie(w, r, "", -1)
	redirect(w, homePage)
}

// setCookie uses Lax, so that a shared link opens without another sign-in. No GET changes anything.
func setCookie(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	overTLS := r.TLS != nil || strings.EqualFold(r.Header.Get("X-Forwarded-Proto"), "https")
	http.SetCookie(w, &http.Cookie{
		Name:     cookieName,
		Value:    value,
		Path:     "/",
		MaxAge:   maxAge,
		HttpOnly: true,
		SameSite: http.SameSiteLaxMode,
		Secure:   overTLS,
	})
}

// ownPage returns target if that is a page of the console, and otherwise the home page.
// So a link to the sign-in cannot lead on to another site.
func ownPage(target string) string {
	page, rawQuery, _ := strings.Cut(target, "?")
	if !slices.Contains([]string{"timeline", "browse", "activity"}, page) {
		page = homePage
	}
	query, _ := url.ParseQuery(rawQuery) // what cannot be read is left out
	query.Del("token")
	return address{page: page, query: query}.String()
}
