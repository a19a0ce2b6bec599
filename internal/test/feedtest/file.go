package feedtest

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"iggybridge/connector/feed"
	"iggybridge/connector/signature"
	"iggybridge/internal/test/testkey"
)

// Lines returns the text of a file with one event a line.
func Lines(events [][]byte) []byte { return append(bytes.Join(events, []byte("\n")), '\n') }

// File saves a text, and opens it until the test ends.
func File(t testing.TB, text []byte) *feed.File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "feed.jsonl")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := feed.OpenFile(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

// Signed returns the events as the test key of a name would have signed them.
func Signed(t testing.TB, keyName string, events ...[]byte) (signed [][]byte) {
	t.Helper()
	key, err := signature.ParseKey(testkey.Named(keyName).Private)
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range events {
		signed = append(signed, key.Sign(e))
	}
	return signed
}

// Trusting returns the check that passes what the test keys of these names have signed.
// It remembers what has passed, since tests check the same events many times.
func Trusting(t testing.TB, keyNames ...string) feed.Check {
	t.Helper()
	var text strings.Builder
	for _, name := range keyNames {
		text.WriteString(testkey.Named(name).Public)
	}
	keys, err := signature.ParseKeys(text.String())
	if err != nil {
		t.Fatal(err)
	}
	var passed sync.Map
	return func(event []byte) error {
		if _, ok := passed.Load(string(event)); ok {
			return nil
		}
		err := keys.Check(event)
		if err == nil {
			passed.Store(string(event), true)
		}
		return err
	}
}
