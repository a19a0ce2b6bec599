package console

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

var signInFirst = &problem{
	Code: http.StatusUnauthorized,
	Text: `send the header "Authorization: Bearer" with the value of BRIDGE_VIEW_TOKEN`,
}

// token returns "" if it cannot be had, which lets nobody in.
func (c *console) token() string {
	token, err := c.cfg.Token()
	lackedIt := c.lacksToken.Swap(err != nil)
	if err == nil {
		return strings.TrimSpace(token)
	}
	if !lackedIt {
		c.cfg.Logger.Warn("the console lets nobody in", "setting", "BRIDGE_VIEW_TOKEN", "error", err)
	}
	return ""
}

func (c *console) admits(r *http.Request) bool {
	token := c.token()
	if token == "" {
		return false
	}
	return slices.ContainsFunc(sessionsOf(r, token), c.signOuts.allows) || c.guesses.HasBearer(r, token)
}

// A signInForm leads on to Next, which is relative to /ui/. It travels in
// the address, since it can be longer than the admin server lets a body be.
type signInForm struct {
	frame
	Next  string
	Wrong bool
}

func (c *console) askToSignIn(w http.ResponseWriter, form signInForm) {
	form.frame = frame{Title: "Sign in", Cluster: c.cluster()}
	c.render(w, "sign-in", signInFirst, form)
}

func (c *console) signIn(w http.ResponseWriter, r *http.Request) {
	token := c.token()
	next := ownPage(r.URL.Query().Get("next"))
	if !c.guesses.Matches(r, token, r.PostFormValue("token")) {
		c.askToSignIn(w, signInForm{Next: next, Wrong: true})
		return
	}
	c.setCookie(w, r, newSession().signedWith(token), int(sessionTime.Seconds()))
	redirect(w, next)
}

func (c *console) signOut(w http.ResponseWriter, r *http.Request) {
	for _, s := range sessionsOf(r, c.token()) {
		c.signOuts.add(s)
	}
	c.setCookie(w, r, "", -1)
	redirect(w, homePage)
}

// setCookie uses Lax, so that a shared link opens without another sign-in. No GET changes anything.
// A browser keeps one set of cookies for all the ports and paths of a host, so each console has its own name there.
func (c *console) setCookie(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	overTLS := r.TLS != nil || strings.EqualFold(r.Header.Get("X-Forwarded-Proto"), "https")
	http.SetCookie(w, &http.Cookie{
		Name:     cookiePrefix + "_" + sign(c.token(), "console of "+c.cluster()+" at "+r.Host)[:8],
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
	if !slices.Contains([]string{"timeline", "browse", "access", "compare", "activity"}, page) {
		page = homePage
	}
	query, _ := url.ParseQuery(rawQuery) // what cannot be read is left out
	query.Del("token")
	return address{page: page, query: query}.String()
}
