package wire

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"
)

// tokenTimeout bounds a call of [Login.Token].
const tokenTimeout = 10 * time.Second

// A Mechanism is a way to log in by SASL.
type Mechanism int

// OAuthBearer takes a token, and the others a user name and a password.
const (
	Plain Mechanism = iota
	ScramSHA256
	ScramSHA512
	OAuthBearer
)

// A Login says who the client is. Its functions are called for every login, so
// that a rotated secret is picked up, and must be safe for concurrent use.
type Login struct {
	Mechanism   Mechanism
	Credentials func() (username, password string, err error)
	Token       func(context.Context) (string, error)
	// TokenRefused, if set, is told of a token that a broker rejected.
	TokenRefused func(token string)
	// Extensions go with a token. Each must pass [ValidExtension].
	Extensions map[string]string
}

// identify fetches the secret for one login.
func (c *Config) identify(ctx context.Context) (sasl.Mechanism, error) {
	if c.Login.Mechanism == OAuthBearer {
		return newBearer(ctx, c.Login)
	}
	username, password, err := c.Login.Credentials()
	if err != nil {
		return nil, fmt.Errorf("read the Kafka credentials: %w", err)
	}
	if c.Login.Mechanism == Plain {
		return plain.Mechanism{Username: username, Password: password}, nil
	}
	algorithm := scram.SHA256
	if c.Login.Mechanism == ScramSHA512 {
		algorithm = scram.SHA512
	}
	identity, err := scram.Mechanism(algorithm, username, password)
	if err != nil { // which quotes the password
		return nil, c.explain(&Error{Cause: WrongCredentials, Text: "wrong credentials: they hold a character that SCRAM forbids"})
	}
	return identity, nil
}

// What RFC 7628 allows in a login.
var (
	tokenText      = regexp.MustCompile(`^[!-~]+$`)
	extensionName  = regexp.MustCompile(`^[A-Za-z]+$`)
	extensionValue = regexp.MustCompile(`^[ -~]+$`)
)

// ValidExtension reports whether a login can carry this SASL extension.
func ValidExtension(name, value string) bool {
	return extensionName.MatchString(name) && name != "auth" && extensionValue.MatchString(value)
}

// A bearer logs in by OAUTHBEARER, which kafka-go lacks.
type bearer struct {
	token      string
	extensions map[string]string
}

func newBearer(ctx context.Context, login *Login) (sasl.Mechanism, error) {
	ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
	defer cancel()
	token, err := login.Token(ctx)
	if err == nil && !tokenText.MatchString(token) {
		err = errors.New("it is empty, or holds white space or a character outside ASCII: give the bare token")
	}
	if err != nil {
		return nil, fmt.Errorf("get a token for Kafka: %w", err)
	}
	return bearer{token: token, extensions: login.Extensions}, nil
}

func (bearer) Name() string { return "OAUTHBEARER" }

func (b bearer) Start(context.Context) (sasl.StateMachine, []byte, error) {
	fields := []string{"n,,", "auth=Bearer " + b.token}
	for _, name := range slices.Sorted(maps.Keys(b.extensions)) {
		fields = append(fields, name+"="+b.extensions[name])
	}
	return b, []byte(strings.Join(fields, "\x01") + "\x01\x01"), nil
}

// Next ends the login. A broker sends a challenge only to say why it rejects the token.
func (bearer) Next(_ context.Context, challenge []byte) (done bool, response []byte, err error) {
	if len(challenge) > 0 {
		return false, nil, errLoginRejected
	}
	return true, nil, nil
}
