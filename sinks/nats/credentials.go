package nats

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

// Credentials are what the server demands: a user name and password, a token,
// an NKey seed, or the path of a .creds file.
type Credentials struct {
	Username, Password, Token, NKeySeed, CredsFile string
}

// login returns the options that present the credentials as they are now.
func (c *Config) login() ([]nats.Option, error) {
	if c.Credentials == nil {
		return nil, nil
	}
	given, err := c.Credentials()
	if err != nil {
		return nil, err
	}
	options := []nats.Option{nats.UserInfo(given.Username, given.Password), nats.Token(given.Token)}
	var signer nats.Option
	switch {
	case given.CredsFile != "" && given.NKeySeed != "":
		return nil, errors.New("give a credentials file or an NKey seed, not both")
	case given.CredsFile != "":
		signer, err = c.signWithFile(given.CredsFile)
	case given.NKeySeed != "":
		signer, err = signWithSeed(given.NKeySeed)
	default:
		return options, nil
	}
	if err != nil {
		return nil, err
	}
	return append(options, signer), nil
}

func signWithSeed(seed string) (nats.Option, error) {
	key, err := nkeys.ParseDecoratedUserNKey([]byte(seed))
	if err != nil {
		return nil, fmt.Errorf("the NKey seed must be a user's, which begins with SU: %w", err)
	}
	public, err := key.PublicKey()
	return nats.Nkey(public, key.Sign), err
}

func (c *Config) signWithFile(path string) (nats.Option, error) {
	data, err := os.ReadFile(path)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		// The path is left out, in case it is the file's contents.
		return nil, fmt.Errorf("%s must be the path of a readable file: %w", c.setting("CREDS_FILE"), failed.Err)
	}
	key, err := nkeys.ParseDecoratedUserNKey(data)
	if err != nil {
		return nil, fmt.Errorf("%s must hold a user's JWT and seed: %w", c.setting("CREDS_FILE"), err)
	}
	readJWT := func() (string, error) { return nkeys.ParseDecoratedJWT(data) }
	return nats.UserJWT(readJWT, key.Sign), nil
}
