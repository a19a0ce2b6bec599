package signature

import (
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const (
	makePrivate = "make one with: openssl genpkey -algorithm ed25519 -out signing.pem"
	makePublic  = "print the public key with: openssl pkey -in signing.pem -pubout"
)

// ParseKey reads a private key in PEM, as openssl genpkey -algorithm ed25519 writes it.
// Its public half may be in the same text. No error repeats any of the text.
func ParseKey(text string) (*Key, error) {
	blocks, err := blocksOf(text)
	if err != nil {
		return nil, err
	}
	var private []block
	for _, b := range blocks {
		if b.isPrivate() {
			private = append(private, b)
		}
	}
	switch {
	case len(private) == 1:
		return private[0].privateKey()
	case len(private) > 1:
		return nil, fmt.Errorf("it holds %d private keys: keep the one to sign with", len(private))
	case len(blocks) > 0 && blocks[0].label == "PUBLIC KEY":
		return nil, errors.New("it holds a public key, and signing takes the private one, which begins with BEGIN PRIVATE KEY")
	}
	return nil, errors.New("it holds no private key in PEM: " + makePrivate)
}

// ParseKeys reads one or more public keys in PEM, as openssl pkey -pubout writes them.
// Text between the keys is passed over. No error repeats any of the text.
func ParseKeys(text string) (*Keys, error) {
	blocks, err := blocksOf(text)
	if err != nil {
		return nil, err
	}
	if len(blocks) == 0 {
		return nil, errors.New("it holds no public key in PEM: " + makePublic)
	}
	keys := new(Keys)
	for i, b := range blocks {
		key, err := b.publicKey()
		if err != nil && len(blocks) > 1 {
			return nil, fmt.Errorf("key %d of %d: %w", i+1, len(blocks), err)
		}
		if err != nil {
			return nil, err
		}
		keys.add(key)
	}
	return keys, nil
}

type block struct{ label, body string }

var (
	// Package pem would silently pass over a block that is damaged, indented or joined to the one before.
	blockPattern = regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END [A-Z0-9 ]+-----`)
	// spacing includes the line breaks of a key that went through JSON or an env file.
	spacing = regexp.MustCompile(`\s|\\[rn]`)
	// comment is a line that was put out of use, as when a key is no longer trusted.
	comment = regexp.MustCompile(`(?m)^[ \t\x{FEFF}]*(#|;|//[ \t-]).*$`)
)

func blocksOf(text string) (blocks []block, err error) {
	text = comment.ReplaceAllString(text, "")
	for _, match := range blockPattern.FindAllStringSubmatch(text, -1) {
		blocks = append(blocks, block{label: match[1], body: match[2]})
	}
	isWhole := strings.Count(text, "--BEGIN ") == len(blocks) && strings.Count(text, "--END ") == len(blocks)
	if !isWhole {
		return nil, errors.New("a key in it is cut short: copy it again, with its BEGIN and END lines")
	}
	if strings.Contains(text, "ssh-ed25519 ") || strings.Contains(text, "BEGIN OPENSSH") {
		return nil, errors.New("it holds a key in the format of OpenSSH: " + makePrivate)
	}
	return blocks, nil
}

func (b block) isPrivate() bool { return strings.HasSuffix(b.label, "PRIVATE KEY") }

var errDamaged = errors.New("the key is damaged, or is not an Ed25519 key: copy it again, or " + makePrivate)

func (b block) der() ([]byte, error) {
	return base64.StdEncoding.DecodeString(spacing.ReplaceAllString(b.body, ""))
}

func (b block) privateKey() (*Key, error) {
	if b.label == "ENCRYPTED PRIVATE KEY" {
		return nil, errors.New("the key is encrypted: save it without a passphrase, with: openssl pkey -in encrypted.pem -out signing.pem")
	}
	key, err := b.parse("PRIVATE KEY", x509.ParsePKCS8PrivateKey)
	if err != nil {
		return nil, err
	}
	private, ok := key.(ed25519.PrivateKey)
	if !ok {
		return nil, otherAlgorithm(algorithmOf(key))
	}
	return &Key{private}, nil
}

func (b block) publicKey() (ed25519.PublicKey, error) {
	if b.isPrivate() {
		return nil, errors.New("it is a private key, which only the bridge should have: " + makePublic)
	}
	key, err := b.parse("PUBLIC KEY", x509.ParsePKIXPublicKey)
	if err != nil {
		return nil, err
	}
	public, ok := key.(ed25519.PublicKey)
	if !ok {
		return nil, otherAlgorithm(algorithmOf(key))
	}
	return public, nil
}

// parse returns a key of any algorithm, as package x509 does.
func (b block) parse(label string, parseDER func([]byte) (any, error)) (any, error) {
	switch b.label {
	case label:
	case "RSA " + label, "EC " + label, "DSA " + label:
		return nil, otherAlgorithm(strings.TrimSuffix(b.label, " "+label))
	case "CERTIFICATE":
		return nil, errors.New("it is a certificate, not a key: take the key out with: openssl x509 -in certificate.pem -pubkey -noout")
	default:
		return nil, errDamaged
	}
	der, err := b.der()
	if err != nil {
		return nil, errDamaged
	}
	key, err := parseDER(der)
	if err != nil {
		return nil, errDamaged
	}
	return key, nil
}

func algorithmOf(key any) string {
	switch key.(type) {
	case *rsa.PrivateKey, *rsa.PublicKey:
		return "RSA"
	case *ecdsa.PrivateKey, *ecdsa.PublicKey:
		return "EC"
	case *ecdh.PrivateKey, *ecdh.PublicKey:
		return "X25519"
	}
	return "unknown"
}

func otherAlgorithm(name string) error {
	return fmt.Errorf("the key's algorithm is %s, not Ed25519: %s", name, makePrivate)
}
