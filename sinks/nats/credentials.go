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

// login returns the options that present the credentials which read gives now.
func login(read func() (Credentials, error)) ([]nats.Option, error) {
	if read == nil {
		return nil, nil
	}
	c, err := read()
	if err != nil {
		return nil, err
	}
	options := []nats.Option{nats.UserInfo(c.Username, c.Password), nats.Token(c.Token)}
	var signer nats.Option
	switch {
	case c.CredsFile != "" && c.NKeySeed != "":
		err = errors.New("give a credentials file or an NKey seed, not both")
	case c.CredsFile != "":
		signer, err = signWithFile(c.CredsFile)
	case c.NKeySeed != "":
		signer, err = signWithSeed(c.NKeySeed)
	default:
		return options, nil
	}
	return append(options, signer), err
}

func signWithSeed(seed string) (nats.Option, error) {
	key, err := nkeys.ParseDecoratedUserNKey([]byte(seed))
	if err != nil {
		return nil, fmt.Errorf("the NKey seed must be a user's, which begins with SU: %w", err)
	}
	public, err := key.PublicKey()
	return nats.Nkey(public, key.Sign), err
}

func signWithFile(path string) (nats.Option, error) {
	data, err := os.ReadFile(path)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		// The path is left out, in case it is the file's contents.
		return nil, fmt.Errorf("BRIDGE_NATS_CREDS_FILE must be the path of a readable file: %w", failed.Err)
	}
	key, err := nkeys.ParseDecoratedUserNKey(data)
	if err != nil {
		return nil, fmt.Errorf("BRIDGE_NATS_CREDS_FILE must hold a user's JWT and seed: %w", err)
	}
	return nats.UserJWT(func() (string, error) { return nkeys.ParseDecoratedJWT(data) }, key.Sign), nil
}
