package wire

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/saslauthenticate"
	"github.com/segmentio/kafka-go/protocol/saslhandshake"
	"github.com/segmentio/kafka-go/sasl"
)

// hangUpPauses come between logins on which the broker hangs up. Some brokers
// reject a login in that way. One that is restarting does it too, but not every time.
var hangUpPauses = []time.Duration{250 * time.Millisecond, 500 * time.Millisecond, 1500 * time.Millisecond}

var (
	errLoginRejected = errors.New("login rejected")
	errLoginCut      = errors.New("login cut off")
)

// login passes on no text from a mechanism or from the broker, since either may quote a secret.
func (c *connection) login(ctx context.Context) error {
	identity, err := c.cfg.identify(ctx)
	if err != nil {
		return err
	}
	err = c.authenticateDespiteHangUps(ctx, identity)
	cut := errors.Is(err, errLoginCut)
	if !cut && !errors.Is(err, errLoginRejected) {
		return err
	}

	if bearer, ok := identity.(bearer); ok && c.cfg.Login.TokenRefused != nil {
		c.cfg.Login.TokenRefused(bearer.token)
	}
	text := "wrong credentials for broker " + c.broker.addr
	if cut {
		text += fmt.Sprintf(", going by its hanging up on %d logins in a row", len(hangUpPauses)+1)
	}
	return c.cfg.explain(&Error{Cause: WrongCredentials, Text: text})
}

func (c *connection) authenticateDespiteHangUps(ctx context.Context, identity sasl.Mechanism) error {
	for _, pause := range hangUpPauses {
		if err := c.authenticate(ctx, identity); !errors.Is(err, errLoginCut) {
			return err
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
		if err := c.connect(ctx); err != nil {
			return err
		}
	}
	return c.authenticate(ctx, identity)
}

func (c *connection) authenticate(ctx context.Context, identity sasl.Mechanism) error {
	objection, err := c.propose(ctx, identity.Name())
	if err != nil {
		return err
	}
	if objection != nil {
		return c.cfg.explain(objection)
	}

	began := time.Now()
	conversation, message, err := identity.Start(ctx)
	if err != nil {
		return errLoginRejected
	}
	for {
		answer, err := c.sendLoginStep(ctx, message)
		if err != nil {
			return err
		}
		done, reply, err := conversation.Next(ctx, answer.AuthBytes)
		if err != nil {
			return errLoginRejected
		}
		if done {
			c.planRenewal(milliseconds(answer.SessionLifetimeMs), time.Since(began))
			return nil
		}
		message = reply
	}
}

func (c *connection) sendLoginStep(ctx context.Context, message []byte) (*saslauthenticate.Response, error) {
	answer, err := call[*saslauthenticate.Response](ctx, c, &saslauthenticate.Request{AuthBytes: message})
	if hungUp(err) {
		return nil, errLoginCut
	}
	if err != nil {
		return nil, err
	}
	failure := errorOf(answer.ErrorCode)
	// Amazon MSK's rate limit has the code of a wrong password, and only its text differs.
	rateLimited := strings.Contains(answer.ErrorMessage, "Too many connects")
	switch {
	case rateLimited:
		return nil, fmt.Errorf("broker %s has too many logins at the moment", c.broker.addr)
	case HasCode(failure, kafkago.SASLAuthenticationFailed):
		return nil, errLoginRejected
	case failure != nil:
		return nil, fmt.Errorf("broker %s could not judge the login: %w", c.broker.addr, failure)
	}
	return answer, nil
}

// planRenewal has the connection replaced after three quarters of its session,
// counted from the start of the login. Even a slow login buys a quarter.
func (c *connection) planRenewal(lifetime, loginTook time.Duration) {
	if lifetime > 0 {
		usable := max(lifetime*3/4-loginTook, lifetime/4)
		c.loginExpires = time.Now().Add(usable)
	}
}

// propose returns the broker's objection to a mechanism, or nil if it has none.
func (c *connection) propose(ctx context.Context, mechanism string) (objection *Error, err error) {
	answer, err := call[*saslhandshake.Response](ctx, c, &saslhandshake.Request{Mechanism: mechanism})
	if err != nil {
		return nil, err
	}
	failure := errorOf(answer.ErrorCode)
	if failure == nil {
		return nil, nil
	}
	if HasCode(failure, kafkago.UnsupportedSASLMechanism) {
		offered := strings.ToLower(strings.Join(answer.Mechanisms, ", "))
		offered = strings.ReplaceAll(offered, "_", "-")
		text := fmt.Sprintf("broker %s demands a SASL login by one of: %s", c.broker.addr, offered)
		return &Error{Cause: WrongMechanism, Text: text}, nil
	}
	text := fmt.Sprintf("broker %s takes no SASL login on this port", c.broker.addr)
	return &Error{Cause: LoginNotOffered, Text: text, Err: failure}, nil
}

// diagnoseHangUp finds out whether a broker hung up on request for want of a
// login: it must offer mechanisms, and hang up again. It returns err otherwise.
func (c *connection) diagnoseHangUp(ctx context.Context, request protocol.Message, err error) error {
	mayWantLogin := c.cfg.Login == nil && hungUp(err) && c.versions.has(protocol.SaslHandshake)
	if !mayWantLogin {
		return err
	}
	objection, _ := c.propose(ctx, "NONE") // a failure tells nothing
	c.close()
	takesLogins := objection != nil && !HasCode(objection, kafkago.IllegalSASLState)
	if !takesLogins {
		return err
	}
	if _, againErr := c.exchange(ctx, request); !hungUp(againErr) {
		return err
	}
	return c.cfg.explain(objection)
}
