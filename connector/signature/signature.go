// Package signature signs the events of the feed with Ed25519, and checks them.
//
// A signed event ends with ,"signature":"<unpadded base64url>"}. The signature is over
// the event's bytes without that member, which is the event as it would be unsigned.
//
// A [Key] signs, and [Keys] check. A [Keyring] does both for a running bridge, whose key files can change.
package signature

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
)

const (
	memberStart = `,"signature":"`
	eventEnd    = `"}`
	// textSize is the length of a signature in base64.
	textSize = 86
)

// Overhead is the number of bytes by which signing makes an event longer.
const Overhead = len(memberStart) + textSize + len(`"`)

// encoding is strict, since otherwise 16 last letters would all give the same signature.
var encoding = base64.RawURLEncoding.Strict()

var (
	// ErrUnsigned means that there is no signature where one belongs.
	ErrUnsigned = errors.New("it is not signed")
	// ErrUntrusted means that the signature does not hold. An edit and an unknown key look the same.
	ErrUntrusted = errors.New("its signature is not by a trusted key, or it was changed after it was signed")
)

// A Key is a private key. It prints as a placeholder.
type Key struct{ private ed25519.PrivateKey }

// Format keeps the key out of logs and errors.
func (Key) Format(out fmt.State, _ rune) { fmt.Fprint(out, "[secret]") }

// Public returns the set that holds this key's public half alone.
func (k *Key) Public() *Keys {
	return &Keys{public: []ed25519.PublicKey{ed25519.PublicKey(k.private[ed25519.SeedSize:])}}
}

// Sign returns a signed copy of an event, which must end with the brace that closes it.
func (k *Key) Sign(event []byte) []byte {
	signed := make([]byte, 0, len(event)+Overhead)
	signed = append(signed, event[:len(event)-1]...)
	signed = append(signed, memberStart...)
	signed = k.appendSignature(signed, event)
	return append(signed, eventEnd...)
}

func (k *Key) appendSignature(to, message []byte) []byte {
	return encoding.AppendEncode(to, ed25519.Sign(k.private, message))
}

// Keys is a set of public keys. It is safe for concurrent use.
type Keys struct {
	public []ed25519.PublicKey
	// latest is the index of the key that held last. Long stretches of a feed have one key, so it is tried first.
	latest atomic.Int64
}

// join returns the keys of all the sets, any of which may be nil.
func join(sets ...*Keys) *Keys {
	joined := new(Keys)
	for _, set := range sets {
		if set == nil {
			continue
		}
		for _, key := range set.public {
			joined.add(key)
		}
	}
	return joined
}

func (k *Keys) add(key ed25519.PublicKey) {
	isListed := slices.ContainsFunc(k.public, func(listed ed25519.PublicKey) bool { return listed.Equal(key) })
	if !isListed {
		k.public = append(k.public, key)
	}
}

// Check returns nil if one of the keys signed the event, and otherwise [ErrUnsigned] or [ErrUntrusted].
func (k *Keys) Check(event []byte) error {
	unsigned, text := split(event)
	return k.check(unsigned, text)
}

func (k *Keys) check(message, text []byte) error {
	if text == nil {
		return ErrUnsigned
	}
	signature, err := encoding.AppendDecode(nil, text)
	hadLineBreaks := len(text) != textSize // which even a strict decoder passes over
	if err != nil || hadLineBreaks {
		return ErrUntrusted
	}
	first := int(k.latest.Load())
	for tried := range k.public {
		i := (first + tried) % len(k.public)
		if ed25519.Verify(k.public[i], message, signature) {
			k.latest.Store(int64(i))
			return nil
		}
	}
	return ErrUntrusted
}

// Strip returns the event as it would be unsigned. It checks nothing.
func Strip(event []byte) []byte {
	unsigned, _ := split(event)
	return unsigned
}

// Of returns the text of an event's signature, or "" if it has none. It checks nothing.
func Of(event []byte) string {
	_, text := split(event)
	return string(text)
}

// split returns the event itself and nil unless its last member is a signature, of any length.
func split(event []byte) (unsigned, text []byte) {
	rest, endsWithText := bytes.CutSuffix(event, []byte(eventEnd))
	if !endsWithText {
		return event, nil
	}
	textStart := bytes.LastIndexByte(rest, '"') + 1
	before, isSignature := bytes.CutSuffix(rest[:textStart], []byte(memberStart))
	if !isSignature {
		return event, nil
	}
	return slices.Concat(before, []byte("}")), rest[textStart:]
}
