// Package testkey makes signing keys for tests, with none of the bridge's code.
package testkey

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A Pair is a key in PEM, as openssl writes it.
type Pair struct{ Private, Public string }

// Named returns the same pair for the same name.
func Named(name string) Pair {
	seed := sha256.Sum256([]byte(name))
	key := ed25519.NewKeyFromSeed(seed[:])
	private, _ := x509.MarshalPKCS8PrivateKey(key) // neither can fail for this type
	public, _ := x509.MarshalPKIXPublicKey(key.Public())
	return Pair{
		Private: string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})),
		Public:  string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})),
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
