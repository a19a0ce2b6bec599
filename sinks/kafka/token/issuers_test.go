package token_test

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"iggybridge/connector"
	"iggybridge/sinks/kafka/token"
)

func reply(w http.ResponseWriter, status int, body string) {
	if strings.HasPrefix(body, "{") {
		w.Header().Set("Content-Type", "application/json")
	}
	w.WriteHeader(status)
	fmt.Fprint(w, body)
}

func tokenFrom(t *testing.T, server *httptest.Server, config *tls.Config) (string, error) {
	t.Helper()
	t.Cleanup(server.Close)
	source, err := token.FromOAuth(token.OAuth{
		URL: server.URL + "/secret-path?key=secret", ClientID: "bridge", ClientSecret: func() (string, error) { return "secret", nil },
		Scope: "read write", Audience: "kafka", TLS: config,
	})
	if err != nil {
		t.Fatal(err)
	}
	got, err := source.Token(t.Context())
	if err != nil && strings.Contains(err.Error(), "secret") {
		t.Errorf("a secret is in %q", err)
	}
	return got, err
}

func TestClientMayBeKnownByHeaderOrByForm(t *testing.T) {
	for name, secretOf := range map[string]func(*http.Request) string{
		"header": func(r *http.Request) string { _, secret, _ := r.BasicAuth(); return secret },
		"form":   func(r *http.Request) string { return r.PostFormValue("client_secret") },
	} {
		got, err := tokenFrom(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if secretOf(r) != "secret" {
				reply(w, http.StatusUnauthorized, `{"error":"invalid_client"}`)
				return
			}
			reply(w, http.StatusOK, fmt.Sprintf(`{"access_token":"%s/%s/%s"}`, r.PostFormValue("grant_type"), r.PostFormValue("scope"), r.PostFormValue("audience")))
		})), nil)
		if got != "client_credentials/read write/kafka" || err != nil {
			t.Errorf("by %s, got %q and %v", name, got, err)
		}
	}
}

func TestOnlyARejectedClientIsARefusal(t *testing.T) {
	for _, c := range []struct {
		status      int
		body, words string
		refused     bool
	}{
		{401, `{"error":"invalid_client","error_description":"secret is wrong"}`, "BRIDGE_KAFKA_OAUTH_CLIENT_SECRET", true},
		{401, `<p>secret</p>`, "BRIDGE_KAFKA_OAUTH_CLIENT_SECRET", true},
		{400, `{"error":"invalid_scope"}`, "BRIDGE_KAFKA_OAUTH_SCOPE", true},
		{400, `{"error":"secret"}`, "answers 400", false},
		{403, `<p>blocked</p>`, "proxy", false},
		{404, `no such page`, "BRIDGE_KAFKA_OAUTH_TOKEN_URL", false},
		{307, ``, "answers 307", false},
		{429, `{"error":"access_denied"}`, "unavailable", false},
		{503, `{"error":"invalid_client"}`, "unavailable", false},
		{200, `<p>secret</p>`, "no token", false},
		{200, `{"access_token":"secret`, "no token", false},
		{200, `{}`, "no token", false},
	} {
		_, err := tokenFrom(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, _, inHeader := r.BasicAuth(); !inHeader {
				reply(w, http.StatusUnauthorized, `{"error":"invalid_client"}`)
				return
			} else if r.URL.Path == "/elsewhere" {
				t.Error("the secret followed a redirect")
			}
			w.Header().Set("Location", "/elsewhere")
			reply(w, c.status, c.body)
		})), nil)
		if err == nil || errors.Is(err, connector.ErrRefused) != c.refused || !strings.Contains(err.Error(), c.words) {
			t.Errorf("for %+v, got %v", c, err)
		}
	}

	down := httptest.NewServer(nil)
	down.Close()
	if _, err := tokenFrom(t, down, nil); err == nil || errors.Is(err, connector.ErrRefused) || !strings.Contains(err.Error(), "cannot be reached") {
		t.Errorf("a service that is down gave %v", err)
	}
}

func TestCuresNameTheVariablesOfANamedSink(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusBadRequest, `{"error":"invalid_scope"}`)
	}))
	defer server.Close()
	source, err := token.FromOAuth(token.OAuth{
		URL: server.URL, ClientID: "bridge", ClientSecret: func() (string, error) { return "secret", nil },
		SettingPrefix: "BRIDGE_SINK_BACKUP_OAUTH_",
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := source.Token(t.Context()); err == nil || !strings.Contains(err.Error(), "BRIDGE_SINK_BACKUP_OAUTH_SCOPE") {
		t.Errorf("got %v", err)
	}
}

func TestTokenServiceHasItsOwnAuthority(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, `{"access_token":"t"}`) }))
	server.Config.ErrorLog = log.New(t.Output(), "", 0)
	server.StartTLS()
	if _, err := tokenFrom(t, server, nil); !errors.Is(err, connector.ErrRefused) || !strings.Contains(err.Error(), "BRIDGE_KAFKA_OAUTH_TLS_CA_FILE") {
		t.Errorf("with no authority, got %v", err)
	}
	if _, err := tokenFrom(t, server, server.Client().Transport.(*http.Transport).TLSClientConfig); err != nil {
		t.Error(err)
	}
}

// isolateAWS leaves the SDK only the given config file, and no way off this host.
func isolateAWS(t *testing.T, config string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	file := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("AWS_CONFIG_FILE", file)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file+".missing")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
}

func TestAWSTokenIsASignedRequestToConnect(t *testing.T) {
	isolateAWS(t, "")
	t.Setenv("AWS_ACCESS_KEY_ID", "AKIDEXAMPLE")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	got, err := token.FromAWS("eu-west-1", nil).Token(t.Context())
	text, badText := base64.RawURLEncoding.DecodeString(got)
	signed, badURL := url.Parse(string(text))
	if err := errors.Join(err, badText, badURL); err != nil {
		t.Fatal(err)
	}
	query := signed.Query()
	if credential := query.Get("X-Amz-Credential"); query.Get("Action") != "kafka-cluster:Connect" || len(query.Get("X-Amz-Signature")) != 64 ||
		!strings.HasPrefix(credential, "AKIDEXAMPLE/") || !strings.HasSuffix(credential, "/eu-west-1/kafka-cluster/aws4_request") {
		t.Errorf("the token is %s", signed)
	}
}

func TestMissingAWSCredentialsAreAnOutageThatShowsNoSecret(t *testing.T) {
	configs := map[string]string{"AWS_ACCESS_KEY_ID": ""}
	if runtime.GOOS != "windows" {
		configs["credential_process"] = "[default]\ncredential_process = echo secret\n"
	}
	for words, config := range configs {
		isolateAWS(t, config)
		_, err := token.FromAWS("eu-west-1", nil).Token(t.Context())
		if err == nil || errors.Is(err, connector.ErrRefused) || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v", err)
		}
	}
}

func TestATokenServiceIsOfferedNoProtocolThatTheClientCannotSpeak(t *testing.T) {
	offered := make(chan []string, 8)
	server := httptest.NewUnstartedServer(nil)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		offered <- hello.SupportedProtos
		return nil, nil
	}}
	server.StartTLS()
	_, _ = tokenFrom(t, server, nil) // the system's authorities do not know the server, which the offer precedes
	if protocols := <-offered; slices.Contains(protocols, "h2") {
		t.Errorf("it offered %q", protocols)
	}
}
