package signature_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"iggybridge/connector/signature"
	"iggybridge/internal/test/testkey"
)

var (
	first, second = testkey.Named("first"), testkey.Named("second")
	sample        = []byte(`{"specversion":"1.0","id":"7-0-ab","seq":"3","data":{"name":"é","signature":"inner"}}`)
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAnEventIsTrustedOnlyIfAListedKeySignedIt(t *testing.T) {
	keys := must(signature.ParseKeys(first.Public + second.Public))
	for _, pair := range []testkey.Pair{second, first, second} {
		signed := must(signature.ParseKey(pair.Private)).Sign(sample)
		if err := keys.Check(signed); err != nil || !pair.Signed(signed) || len(signed) != len(sample)+signature.Overhead {
			t.Errorf("%s: %v", signed, err)
		}
		if unsigned := signature.Strip(signed); !bytes.Equal(unsigned, sample) {
			t.Errorf("without its signature it is %s", unsigned)
		}
	}
	byAnother := must(signature.ParseKey(testkey.Named("third").Private)).Sign(sample)
	if err := keys.Check(byAnother); !errors.Is(err, signature.ErrUntrusted) {
		t.Errorf("another key's event: %v", err)
	}
	for _, unsigned := range []string{string(sample), "", `"}`, `{"id":"x"}`} {
		if err := keys.Check([]byte(unsigned)); !errors.Is(err, signature.ErrUnsigned) {
			t.Errorf("%s: %v", unsigned, err)
		}
	}
}

func TestNoEditOfASignedEventPasses(t *testing.T) {
	key := must(signature.ParseKey(first.Private))
	signed := key.Sign(sample)
	var edits [][]byte
	for i := range signed {
		edits = append(edits,
			slices.Concat(signed[:i], []byte{signed[i] ^ 1}, signed[i+1:]),
			slices.Concat(signed[:i], []byte("\n"), signed[i:]),
			slices.Concat(signed[:i], signed[i+1:]))
	}
	lastLetter := len(signed) - len(`A"}`) // of which four bits are not used
	for letter := range byte(128) {
		edits = append(edits, slices.Concat(signed[:lastLetter], []byte{letter}, []byte(`"}`)))
	}
	for _, edited := range edits {
		if !bytes.Equal(edited, signed) && key.Public().Check(edited) == nil {
			t.Errorf("this passes: %q", edited)
		}
	}
}

func TestOpenSSLAcceptsWhatIsSignedWithItsKey(t *testing.T) {
	if _, err := exec.LookPath("openssl"); err != nil {
		t.Skip("openssl is not installed")
	}
	folder := t.TempDir()
	openssl := func(args string) string {
		cmd := exec.CommandContext(t.Context(), "openssl", strings.Fields(args)...)
		cmd.Dir = folder
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("openssl %s: %v\n%s", args, err, out)
		}
		return string(out)
	}
	save := func(name string, data []byte) {
		if err := os.WriteFile(filepath.Join(folder, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	private := openssl("genpkey -algorithm ed25519")
	save("key", []byte(private))
	public := openssl("pkey -in key -pubout")
	save("public", []byte(public))

	signed := must(signature.ParseKey(private)).Sign(sample)
	cut := bytes.LastIndex(signed, []byte(`,"signature":"`))
	save("event", slices.Concat(signed[:cut], []byte("}")))
	save("signature", must(base64.RawURLEncoding.DecodeString(string(signed[len(signed)-88:len(signed)-2]))))
	openssl("pkeyutl -verify -pubin -inkey public -rawin -in event -sigfile signature")
	if err := must(signature.ParseKeys(public)).Check(signed); err != nil {
		t.Error(err)
	}
}

func TestKeysAreReadAsPeopleSaveThem(t *testing.T) {
	for name, save := range map[string]func(string) string{
		"on Windows":        func(pem string) string { return "\uFEFF" + strings.ReplaceAll(pem, "\n", "\r\n") },
		"with no last line": strings.TrimSpace,
		"indented":          func(pem string) string { return "  " + strings.ReplaceAll(pem, "\n", "\n  ") },
		"on one line":       func(pem string) string { return strings.ReplaceAll(pem, "\n", " ") },
		"through JSON":      func(pem string) string { return fmt.Sprintf("%q", pem) },
		"with notes":        func(pem string) string { return "# since March\nthe bridge's\n" + pem + "\n\n" },
	} {
		key, keyErr := signature.ParseKey(save(second.Private))
		keys, keysErr := signature.ParseKeys(save(first.Public) + save(second.Public))
		if keyErr != nil || keysErr != nil || keys.Check(key.Sign(sample)) != nil {
			t.Errorf("%s: %v, %v", name, keyErr, keysErr)
		}
	}
}

func TestAKeyThatIsCommentedOutIsNotTrusted(t *testing.T) {
	withdrawn := "# " + strings.ReplaceAll(second.Public, "\n", "\n# ") + "\n"
	keys := must(signature.ParseKeys(withdrawn + first.Public))
	if keys.Check(must(signature.ParseKey(second.Private)).Sign(sample)) == nil {
		t.Error("it is")
	}
}

func TestAWrongKeyFileIsToldWhatItIs(t *testing.T) {
	inPEM := func(label string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
	}
	rsaKey := must(rsa.GenerateKey(rand.Reader, 1024))
	ecKey := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	secret := strings.Split(first.Private, "\n")[1]
	wantError := func(err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret[30:50]) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for text, want := range map[string]string{
		first.Public:                   "holds a public key",
		first.Private + second.Private: "2 private keys",
		first.Private[:70]:             "cut short",
		secret:                         "no private key",
		strings.Replace(first.Private, secret[:4], "", 1):               "damaged",
		inPEM("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(rsaKey))): "is RSA",
		inPEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey)):   "is RSA",
		inPEM("ENCRYPTED PRIVATE KEY", []byte("x")):                     "encrypted",
		inPEM("OPENSSH PRIVATE KEY", []byte("x")):                       "OpenSSH",
	} {
		_, err := signature.ParseKey(text)
		wantError(err, want)
	}
	for text, want := range map[string]string{
		first.Public + first.Private:      "key 2 of 2: it is a private key",
		first.Public[:60] + second.Public: "cut short",
		"ssh-ed25519 AAAAC3 me@host":      "OpenSSH",
		"keys":                            "no public key",
		inPEM("CERTIFICATE", []byte("x")): "certificate",
		inPEM("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(ecKey.Public()))): "is EC",
	} {
		_, err := signature.ParseKeys(text)
		wantError(err, want)
	}
}

func TestAKeyringFollowsItsFilesAndOutlastsBadOnes(t *testing.T) {
	keyText, listText := first.Private, testkey.Named("listed").Public
	ring := must(signature.NewKeyring(
		func() (string, error) { return keyText, nil },
		func() (string, error) { return listText, nil }))
	body := []byte(`{"version":1}`)
	byFirst := ring.SignCheckpoint("here", body)

	for _, keyText = range []string{"", second.Private[:60], second.Public} {
		if ring.SignCheckpoint("here", body) != byFirst {
			t.Errorf("the key was given up for %q", keyText)
		}
	}
	keyText = second.Private
	if ring.SignCheckpoint("here", body) == byFirst || !second.Signed(ring.Sign(sample)) {
		t.Error("the new key was not taken up")
	}
	if err := ring.CheckCheckpoint("here", body, byFirst); err != nil {
		t.Errorf("its own former key: %v", err)
	}
	if ring.CheckCheckpoint("there", body, byFirst) == nil || ring.CheckCheckpoint("here", []byte(`{"version":2}`), byFirst) == nil {
		t.Error("a signature holds in another place, or for another checkpoint")
	}

	added := testkey.Named("added")
	byAdded := must(signature.ParseKey(added.Private)).Sign(sample)
	if ring.Check(byAdded) == nil {
		t.Error("a key is trusted before it is listed")
	}
	listText += added.Public
	if err := ring.Check(byAdded); err != nil {
		t.Errorf("a key that was just listed: %v", err)
	}
}

// typical has the size of a change of the feed.
var typical = []byte(`{"data":"` + strings.Repeat("x", 600) + `"}`)

func newKeyring() *signature.Keyring {
	return must(signature.NewKeyring(
		func() (string, error) { return first.Private, nil },
		func() (string, error) { return second.Public, nil }))
}

func reportRate(b *testing.B) { b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s") }

func BenchmarkSign(b *testing.B) {
	ring := newKeyring()
	for b.Loop() {
		ring.Sign(typical)
	}
	reportRate(b)
}

// With -cpu 1,2 it gives the rate of one reader, and of two.
func BenchmarkCheck(b *testing.B) {
	ring := newKeyring()
	signed := ring.Sign(typical)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if err := ring.Check(signed); err != nil {
				b.Error(err)
			}
		}
	})
	reportRate(b)
}
