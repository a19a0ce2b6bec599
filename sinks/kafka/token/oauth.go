package token

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"iggybridge/connector"
	"iggybridge/internal/base/tlsreload"
)

// OAuth says how to get tokens by OAuth 2's client credentials grant.
type OAuth struct {
	// URL is the token endpoint. Errors show only its host.
	URL      string
	ClientID string
	// ClientSecret is called for every request, so that a rotated secret is picked up.
	ClientSecret func() (string, error)
	// Scope, a list with spaces, and Audience may be empty.
	Scope, Audience string
	// TLS is nil to trust the system's authorities.
	TLS *tls.Config
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// FromOAuth checks cfg and does not connect. An answer that rejects the client
// matches [connector.ErrRefused], and any other failure is an outage.
func FromOAuth(cfg OAuth) (*Source, error) {
	endpoint, err := url.Parse(cfg.URL)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "https" && endpoint.Scheme != "http" {
		return nil, errors.New("the token URL is no https:// or http:// address")
	}
	if cfg.ClientID == "" || cfg.ClientSecret == nil {
		return nil, errors.New("OAuth needs a client id and a client secret")
	}
	service := &tokenService{
		OAuth:  cfg,
		host:   endpoint.Host,
		styles: [2]oauth2.AuthStyle{oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams},
		client: &http.Client{
			Transport:     tlsreload.NewTransport(&http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: cfg.TLS, DisableKeepAlives: true}),
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	return &Source{fetch: service.fetch, log: cfg.Logger}, nil
}

type tokenService struct {
	OAuth
	host   string
	client *http.Client
	// styles are the two places for the secret, the one that worked last in front.
	styles [2]oauth2.AuthStyle
}

// fetch tries the second style only after a rejection. The library would also
// try it during an outage, and report its rejection in place of the outage.
func (t *tokenService) fetch(ctx context.Context) (string, time.Time, error) {
	secret, err := t.ClientSecret()
	if err != nil {
		return "", time.Time{}, fmt.Errorf("read the client secret: %w", err)
	}
	token, err := t.request(ctx, secret, t.styles[0])
	if errors.Is(err, connector.ErrRefused) {
		if other, otherErr := t.request(ctx, secret, t.styles[1]); !errors.Is(otherErr, connector.ErrRefused) {
			if token, err = other, otherErr; err == nil {
				slices.Reverse(t.styles[:])
			}
		}
	}
	if err != nil {
		return "", time.Time{}, err
	}
	return token.AccessToken, token.Expiry, nil
}

func (t *tokenService) request(ctx context.Context, secret string, style oauth2.AuthStyle) (*oauth2.Token, error) {
	cfg := clientcredentials.Config{TokenURL: t.URL, ClientID: t.ClientID, ClientSecret: secret, AuthStyle: style}
	if t.Scope != "" {
		cfg.Scopes = []string{t.Scope}
	}
	if t.Audience != "" {
		cfg.EndpointParams = url.Values{"audience": {t.Audience}}
	}
	token, err := cfg.Token(context.WithValue(ctx, oauth2.HTTPClient, t.client))
	if err != nil {
		return nil, fmt.Errorf("the token service %s %w", t.host, explain(err))
	}
	return token, nil
}

const clientCure = "check BRIDGE_KAFKA_OAUTH_CLIENT_ID and BRIDGE_KAFKA_OAUTH_CLIENT_SECRET"

// cures are for the error codes that only an operator can cure.
var cures = map[string]string{
	"invalid_client":         clientCure,
	"invalid_grant":          clientCure,
	"unauthorized_client":    clientCure + ", and allow that client the client_credentials grant",
	"unsupported_grant_type": "allow the client_credentials grant",
	"invalid_scope":          "check BRIDGE_KAFKA_OAUTH_SCOPE",
	"invalid_target":         "check BRIDGE_KAFKA_OAUTH_AUDIENCE",
	"invalid_request":        "check BRIDGE_KAFKA_OAUTH_SCOPE and BRIDGE_KAFKA_OAUTH_AUDIENCE",
	"access_denied":          clientCure + ", and that client's right to the scope and audience",
}

// explain passes on nothing of the URL or of the answer's body, which may quote the secret.
func explain(err error) error {
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		switch status, cure := answer.Response.StatusCode, cures[answer.ErrorCode]; {
		case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests:
			return fmt.Errorf("is unavailable: it, or a proxy in front of it, answers %d", status)
		case cure != "":
			return connector.Refuse("answers %s: %s", answer.ErrorCode, cure)
		case status == http.StatusUnauthorized:
			return connector.Refuse("answers %d: %s", status, clientCure)
		default:
			return fmt.Errorf("answers %d and no token: if this lasts, check BRIDGE_KAFKA_OAUTH_TOKEN_URL, and any proxy on the way", status)
		}
	}
	failed, unreached := errors.AsType[*url.Error](err)
	if !unreached {
		return errors.New("answers with something that is no token: if this lasts, check BRIDGE_KAFKA_OAUTH_TOKEN_URL, and any proxy on the way")
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return connector.Refuse("is not trusted: %w: check its certificate, and BRIDGE_KAFKA_OAUTH_TLS_CA_FILE", failed.Err)
	}
	return fmt.Errorf("cannot be reached: %w", failed.Err)
}
