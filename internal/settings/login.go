package settings

import (
	"errors"
	"net/url"
	"slices"
	"strings"
)

// Login is exported only because envconfig skips an embedded type that is not.
type Login struct {
	Username Secret `desc:"The user to log in as."`
	Password Secret `desc:"The user's password."`
}

// credentials are what a server's variables and its address give between them.
type credentials struct{ username, password, token Secret }

// credentials accepts "user:password" or a token as the userinfo, and a user
// name alone if the password has its own variable.
func (r *Reader) credentials(login *Login, token Secret, s servers) credentials {
	c := credentials{login.Username, login.Password, token}
	adopt := func(into *Secret, text string) {
		if unescaped, err := url.PathUnescape(text); err == nil {
			text = unescaped
		}
		if !into.IsSet() {
			into.name, into.text = r.Name(s.from), text
		} else if into.text != text {
			r.Fail(s.from, "it holds other credentials than %s: keep one", into.origin())
		}
	}
	first, second, _ := strings.Cut(s.userinfo, ":")
	switch {
	case first == "" && second == "":
	case second != "":
		adopt(&c.username, first)
		adopt(&c.password, second)
	case c.password.IsSet() || strings.HasSuffix(s.userinfo, ":"):
		adopt(&c.username, first)
	default:
		adopt(&c.token, first)
	}
	r.passwords = append(r.passwords, c.username, c.password)

	switch {
	case c.token.IsSet():
	case c.username.IsSet() && !c.password.IsSet():
		r.Fail(&login.Password, "it is missing, although %s names a user", c.username.origin())
	case c.password.IsSet() && !c.username.IsSet():
		r.Fail(&login.Username, "it is missing, although %s gives a password", c.password.origin())
	}
	return c
}

func (c credentials) isSet() bool { return c.username.IsSet() || c.password.IsSet() || c.token.IsSet() }

func (c credentials) read() (username, password, token string, err error) {
	username, usernameErr := c.username.Read()
	password, passwordErr := c.password.Read()
	token, tokenErr := c.token.trimmed()
	return username, password, token, errors.Join(usernameErr, passwordErr, tokenErr)
}

// oneLogin fails if more than one of these ways to log in is set.
func (r *Reader) oneLogin(ways ...Secret) {
	ways = slices.DeleteFunc(ways, func(way Secret) bool { return !way.IsSet() })
	for i := 1; i < len(ways); i++ {
		r.FailByName(ways[i].origin(), "it is set together with %s: keep one way to log in", ways[0].origin())
	}
}
