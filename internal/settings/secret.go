package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"strings"
)

// A secret is a fixed text, or a file that is read on every use so that it can be rotated.
// The zero value is unset.
type secret struct {
	from       variable
	text, path string
}

func (s secret) isSet() bool { return s.text != "" || s.path != "" }

func (s secret) read() (string, error) {
	if s.path == "" {
		return s.text, nil
	}
	data, err := readFile(s.path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", s.from.name, err)
	}
	return string(bytes.TrimRight(data, "\r\n")), nil
}

// readFile leaves the path out of its errors, in case that is the secret itself.
func readFile(path string) ([]byte, error) {
	const limit = 4 << 20
	var data []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, limit))
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	switch data = bytes.TrimPrefix(data, []byte("\uFEFF")); {
	case err != nil:
		return nil, fmt.Errorf("cannot read the file: %w", err)
	case len(bytes.TrimSpace(data)) == 0:
		return nil, errors.New("the file is empty")
	case len(data) == limit:
		return nil, errors.New("the file is too large")
	case bytes.IndexByte(data, 0) >= 0:
		return nil, errors.New("the file is binary or UTF-16: save it as UTF-8 text")
	}
	return data, nil
}

// secret keeps the spaces inside quotes, which may be part of a password.
func (p *parser) secret(value, file variable) secret {
	if file.text() == "" {
		return secret{from: value, text: unquoted(value.given)}
	}
	if value.text() != "" {
		p.fail(value, "it is set together with %s: keep one", file.name)
	}
	return p.secretFile(file)
}

func (p *parser) secretFile(file variable) secret {
	s := secret{from: file, path: file.text()}
	if _, err := s.read(); err != nil {
		p.mistakes = append(p.mistakes, err)
	}
	return s
}

// credentials are what a server's variables and its address give between them.
type credentials struct{ username, password, token secret }

// credentials accepts "user:password" or a token as the userinfo, and a user
// name alone if the password has its own variable.
func (p *parser) credentials(login Login, token secret, s servers) credentials {
	c := credentials{p.secret(login.Username, login.UsernameFile), p.secret(login.Password, login.PasswordFile), token}
	adopt := func(into *secret, text string) {
		if unescaped, err := url.PathUnescape(text); err == nil {
			text = unescaped
		}
		if !into.isSet() {
			into.from, into.text = s.from, text
		} else if into.text != text {
			p.fail(s.from, "it holds other credentials than %s: keep one", into.from.name)
		}
	}
	first, second, _ := strings.Cut(s.userinfo, ":")
	switch {
	case first == "" && second == "":
	case second != "":
		adopt(&c.username, first)
		adopt(&c.password, second)
	case c.password.isSet() || strings.HasSuffix(s.userinfo, ":"):
		adopt(&c.username, first)
	default:
		adopt(&c.token, first)
	}

	switch {
	case c.token.isSet():
	case c.username.isSet() && !c.password.isSet():
		p.fail(login.Password, "it is missing, although %s names a user", c.username.from.name)
	case c.password.isSet() && !c.username.isSet():
		p.fail(login.Username, "it is missing, although %s gives a password", c.password.from.name)
	}
	return c
}

func (c credentials) isSet() bool { return c.username.isSet() || c.password.isSet() || c.token.isSet() }

func (c credentials) read() (username, password, token string, err error) {
	username, usernameErr := c.username.read()
	password, passwordErr := c.password.read()
	token, tokenErr := c.token.read()
	return username, password, strings.TrimSpace(token), errors.Join(usernameErr, passwordErr, tokenErr)
}

// oneLogin fails if more than one of these ways to log in is set.
func (p *parser) oneLogin(ways ...secret) {
	var first secret
	for _, way := range ways {
		if !first.isSet() {
			first = way
		} else if way.isSet() {
			p.fail(way.from, "it is set together with %s: keep one way to log in", first.from.name)
		}
	}
}
