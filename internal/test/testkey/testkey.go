// Package testkey makes signing keys for tests and checks signatures, with none of the bridge's code.
package testkey

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A Pair is a key in PEM, as openssl writes it.
type Pair struct {
	Private, Public string
	public          ed25519.PublicKey
}

// Named returns the same pair for the same name.
func Named(name string) Pair {
	seed := sha256.Sum256([]byte(name))
	key := ed25519.NewKeyFromSeed(seed[:])
	private, _ := x509.MarshalPKCS8PrivateKey(key) // neither can fail for this type
	public, _ := x509.MarshalPKIXPublicKey(key.Public())
	return Pair{
		Private: string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})),
		Public:  string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})),
		public:  key.Public().(ed25519.PublicKey),
	}
}

// File saves the keys in one new file, and returns its path.
func File(t testing.TB, keys ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "keys.pem")
	if err := os.WriteFile(path, []byte(strings.Join(keys, "")), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

var signedEvent = regexp.MustCompile(`(?s)^(.*),"signature":"([\w-]{86})"}$`)

// Signed reports whether an event ends with this pair's signature of the rest.
func (p Pair) Signed(event []byte) bool {
	parts := signedEvent.FindSubmatch(event)
	if parts == nil {
		return false
	}
	signature, err := base64.RawURLEncoding.DecodeString(string(parts[2]))
	return err == nil && ed25519.Verify(p.public, []byte(string(parts[1])+"}"), signature)
}
