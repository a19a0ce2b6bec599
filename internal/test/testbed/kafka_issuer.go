package testbed

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// The one client that an [Issuer] knows, and the audience that its broker expects.
const (
	OAuthClientID     = "bridge"
	OAuthClientSecret = "client-sesame"
	OAuthAudience     = "kafka"
)

// An Issuer is an OAuth service. It grants signed tokens over TLS, and publishes its key for Kafka.
type Issuer struct {
	// TokenURL is trusted through CAFile.
	TokenURL, CAFile string
	// Down makes it answer 503 in place of a token.
	Down atomic.Bool

	t        testing.TB
	key      *rsa.PrivateKey
	keysURL  string
	lifetime time.Duration

	mu     sync.Mutex
	signed []string
}

var base64URL = base64.RawURLEncoding.EncodeToString

// NewIssuer starts one whose tokens last for a whole number of seconds.
func NewIssuer(t testing.TB, lifetime time.Duration) *Issuer {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, "make a signing key", err)
	pki := NewPKI(t)
	i := &Issuer{CAFile: pki.CAFile, t: t, key: key, lifetime: lifetime}

	keys := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"keys":[{"kty":"RSA","kid":"1","use":"sig","alg":"RS256","e":"AQAB","n":%q}]}`, base64URL(key.N.Bytes()))
	}))
	t.Cleanup(keys.Close)
	tokens := httptest.NewUnstartedServer(http.HandlerFunc(i.grant))
	tokens.TLS = pki.ServerTLS()
	tokens.StartTLS()
	t.Cleanup(tokens.Close)
	i.keysURL = keys.URL + "/keys"
	i.TokenURL = tokens.URL + "/token"
	return i
}

func (i *Issuer) grant(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch id, secret, _ := r.BasicAuth(); {
	case i.Down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case id != OAuthClientID || secret != OAuthClientSecret:
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, `{"error":"invalid_client"}`)
	default:
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":%.0f}`, i.Sign(r.PostFormValue("audience"), i.lifetime), i.lifetime.Seconds())
	}
}

// Sign returns a JSON Web Token that lasts at least that long.
func (i *Issuer) Sign(audience string, lifetime time.Duration) string {
	now := time.Now()
	claims := fmt.Appendf(nil, `{"iss":"testbed","sub":%q,"aud":%q,"scope":"all","iat":%d,"exp":%d}`, OAuthClientID, audience, now.Unix(), now.Add(lifetime).Unix()+1)
	token := base64URL([]byte(`{"alg":"RS256","kid":"1"}`)) + "." + base64URL(claims)
	digest := sha256.Sum256([]byte(token))
	signature, err := rsa.SignPKCS1v15(nil, i.key, crypto.SHA256, digest[:])
	if err != nil {
		i.t.Errorf("sign a token: %v", err)
	}
	token += "." + base64URL(signature)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.signed = append(i.signed, token)
	return token
}

// Signed returns every token so far.
func (i *Issuer) Signed() []string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.signed)
}

// KafkaOptions give a broker a listener at addr that takes only this issuer's tokens, and ends each session when its token expires.
func (i *Issuer) KafkaOptions(addr string) KafkaOptions {
	const listener, classes = "listener.name.oauth.", "org.apache.kafka.common.security.oauthbearer."
	return KafkaOptions{
		Listeners: []KafkaListener{{Name: "OAUTH", Protocol: "SASL_PLAINTEXT", Addr: addr}},
		JVMFlags:  []string{"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=" + i.keysURL},
		Properties: map[string]string{
			listener + "sasl.enabled.mechanisms":                        "OAUTHBEARER",
			listener + "oauthbearer.sasl.jaas.config":                   classes + "OAuthBearerLoginModule required;",
			listener + "oauthbearer.sasl.server.callback.handler.class": classes + "OAuthBearerValidatorCallbackHandler",

			"sasl.oauthbearer.jwks.endpoint.url":  i.keysURL,
			"sasl.oauthbearer.expected.issuer":    "testbed",
			"sasl.oauthbearer.expected.audience":  OAuthAudience,
			"sasl.oauthbearer.clock.skew.seconds": "1",
			"connections.max.reauth.ms":           "3600000",
		},
	}
}
