package settings

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// Login holds the variables of a user. Embed it, so that their names gain no word.
type Login struct {
	Username Secret `desc:"The user to log in as."`
	Password Secret `desc:"The user's password."`
}

// Credentials are what a server's variables and its address give between them.
type Credentials struct{ Username, Password, Token Secret }

// Credentials joins the variables with what the addresses hold before their "@": either
// "user:password" or a token, or a user name alone if the password has its own variable.
func (r *Reader) Credentials(login *Login, token Secret, s Servers) Credentials {
	c := Credentials{login.Username, login.Password, token}
	first, second, _ := strings.Cut(s.userinfo, ":")
	namesAUser := c.Password.IsSet() || strings.HasSuffix(s.userinfo, ":")
	switch {
	case second != "":
		r.adopt(&c.Username, first, s)
		r.adopt(&c.Password, second, s)
	case first != "" && namesAUser:
		r.adopt(&c.Username, first, s)
	case first != "":
		r.adopt(&c.Token, first, s)
	}
	r.logins = append(r.logins, c.Username, c.Password)

	if c.Token.IsSet() {
		return c
	}
	if c.Username.IsSet() && !c.Password.IsSet() {
		r.Fail(&login.Password, "it is missing, although %s names a user", c.Username.origin())
	}
	if c.Password.IsSet() && !c.Username.IsSet() {
		r.Fail(&login.Username, "it is missing, although %s gives a password", c.Password.origin())
	}
	return c
}

// adopt gives a secret the text from an address, unless its own variable is set.
func (r *Reader) adopt(secret *Secret, text string, from Servers) {
	if unescaped, err := url.PathUnescape(text); err == nil {
		text = unescaped
	}
	if !secret.IsSet() {
		secret.name = r.Name(from.variable)
		secret.text = text
		return
	}
	if secret.text != text {
		r.Fail(from.variable, "it holds other credentials than %s: keep one", secret.origin())
	}
}

// IsSet reports whether any of the three is.
func (c Credentials) IsSet() bool { return c.Username.IsSet() || c.Password.IsSet() || c.Token.IsSet() }

// Read returns what they hold now.
func (c Credentials) Read() (username, password, token string, err error) {
	username, usernameErr := c.Username.Read()
	password, passwordErr := c.Password.Read()
	token, tokenErr := ReadTrimmed(c.Token)
	return username, password, token, errors.Join(usernameErr, passwordErr, tokenErr)
}

// AllowOneLogin notes a mistake if more than one of these ways to log in is set.
func (r *Reader) AllowOneLogin(ways ...Secret) {
	var first Secret
	for _, way := range ways {
		if !way.IsSet() {
			continue
		}
		if !first.IsSet() {
			first = way
			continue
		}
		r.Note(fmt.Errorf("%s: it is set together with %s: keep one way to log in", way.origin(), first.origin()))
	}
}

// PasswordHints names the user names and passwords that now hold something which is more
// often left by an editor than meant. It is safe for concurrent use once all has been read.
func (r *Reader) PasswordHints() (hints []string) {
	for _, secret := range r.logins {
		text, _ := secret.Read() // a login reports a file that cannot be read
		if oddity := oddityOf(text); oddity != "" {
			hints = append(hints, "what "+secret.origin()+" gives "+oddity+", which is sent as a part of it")
		}
	}
	return hints
}

// oddityOf returns "" for a password that looks as it was meant.
func oddityOf(password string) string {
	bare := strings.TrimSpace(password)
	switch {
	case !strings.HasSuffix(password, bare):
		return "ends in white space (a space, or a line of spaces)"
	case bare != password:
		return "begins with white space (a space, or a blank line)"
	case strings.Contains(password, "\n"):
		return "has more than one line"
	case trailingComment.MatchString(password):
		return "seems to end in a comment"
	case Unquoted(password) != password:
		return "is in quotes"
	}
	return ""
}
