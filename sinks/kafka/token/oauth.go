package token

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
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
	// SettingPrefix replaces BRIDGE_KAFKA_OAUTH_ where a message names a setting.
	SettingPrefix string
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// FromOAuth checks cfg and does not connect. An answer that rejects the client
// matches [connector.ErrRefused], and any other failure is an outage.
func FromOAuth(cfg OAuth) (*Source, error) {
	endpoint, err := url.Parse(cfg.URL)
	if err != nil || !isWebAddress(endpoint) {
		return nil, errors.New("the token URL is no https:// or http:// address")
	}
	if cfg.ClientID == "" || cfg.ClientSecret == nil {
		return nil, errors.New("OAuth needs a client id and a client secret")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: cfg.TLS, DisableKeepAlives: true}
	service := &tokenService{
		cfg:   cfg,
		host:  endpoint.Host,
		style: oauth2.AuthStyleInHeader,
		client: &http.Client{
			Transport: tlsreload.NewTransport(transport),
			// The secret must not follow a redirect.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	return &Source{fetch: service.fetch, log: cfg.Logger}, nil
}

func isWebAddress(u *url.URL) bool {
	return u.Host != "" && (u.Scheme == "https" || u.Scheme == "http")
}

type tokenService struct {
	cfg    OAuth
	host   string
	client *http.Client
	// style is the place for the secret that worked last: a header, or the form.
	style oauth2.AuthStyle
}

func otherStyle(style oauth2.AuthStyle) oauth2.AuthStyle {
	if style == oauth2.AuthStyleInHeader {
		return oauth2.AuthStyleInParams
	}
	return oauth2.AuthStyleInHeader
}

func (t *tokenService) fetch(ctx context.Context) (string, time.Time, error) {
	secret, err := t.cfg.ClientSecret()
	if err != nil {
		return "", time.Time{}, fmt.Errorf("read the client secret: %w", err)
	}
	token, err := t.requestInEitherStyle(ctx, secret)
	if err != nil {
		return "", time.Time{}, err
	}
	return token.AccessToken, token.Expiry, nil
}

// requestInEitherStyle tries the other style only after a rejection. The library would
// also try it during an outage, and report its rejection in place of the outage.
func (t *tokenService) requestInEitherStyle(ctx context.Context, secret string) (*oauth2.Token, error) {
	token, firstErr := t.request(ctx, secret, t.style)
	if !errors.Is(firstErr, connector.ErrRefused) {
		return token, firstErr
	}
	other := otherStyle(t.style)
	token, err := t.request(ctx, secret, other)
	if errors.Is(err, connector.ErrRefused) {
		return nil, firstErr
	}
	if err != nil {
		return nil, err
	}
	t.style = other
	return token, nil
}

func (t *tokenService) request(ctx context.Context, secret string, style oauth2.AuthStyle) (*oauth2.Token, error) {
	grant := clientcredentials.Config{TokenURL: t.cfg.URL, ClientID: t.cfg.ClientID, ClientSecret: secret, AuthStyle: style}
	if t.cfg.Scope != "" {
		grant.Scopes = []string{t.cfg.Scope}
	}
	if t.cfg.Audience != "" {
		grant.EndpointParams = url.Values{"audience": {t.cfg.Audience}}
	}
	token, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, t.client))
	if err != nil {
		return nil, fmt.Errorf("the token service %s %w", t.host, t.explain(err))
	}
	return token, nil
}

// setting returns the name of a variable, as the user has set it.
func (t *tokenService) setting(name string) string {
	return cmp.Or(t.cfg.SettingPrefix, "BRIDGE_KAFKA_OAUTH_") + name
}

// explain passes on nothing of the URL or of the answer's body, which may quote the secret.
func (t *tokenService) explain(err error) error {
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return t.explainAnswer(answer.Response.StatusCode, answer.ErrorCode)
	}
	failed, unreached := errors.AsType[*url.Error](err)
	if !unreached {
		return fmt.Errorf("answers with something that is no token: %s", t.addressCure())
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return connector.Refuse("is not trusted: %w: check its certificate, and %s", failed.Err, t.setting("TLS_CA_FILE"))
	}
	return fmt.Errorf("cannot be reached: %w", failed.Err)
}

func (t *tokenService) explainAnswer(status int, code string) error {
	if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
		return fmt.Errorf("is unavailable: it, or a proxy in front of it, answers %d", status)
	}
	if cure := t.cureFor(code); cure != "" {
		return connector.Refuse("answers %s: %s", code, cure)
	}
	if status == http.StatusUnauthorized {
		return connector.Refuse("answers %d: %s", status, t.clientCure())
	}
	return fmt.Errorf("answers %d and no token: %s", status, t.addressCure())
}

// cureFor is empty except for the error codes that only an operator can cure.
func (t *tokenService) cureFor(code string) string {
	switch code {
	case "invalid_client", "invalid_grant":
		return t.clientCure()
	case "unauthorized_client":
		return t.clientCure() + ", and allow that client the client_credentials grant"
	case "access_denied":
		return t.clientCure() + ", and that client's right to the scope and audience"
	case "unsupported_grant_type":
		return "allow the client_credentials grant"
	case "invalid_scope":
		return "check " + t.setting("SCOPE")
	case "invalid_target":
		return "check " + t.setting("AUDIENCE")
	case "invalid_request":
		return "check " + t.setting("SCOPE") + " and " + t.setting("AUDIENCE")
	}
	return ""
}

func (t *tokenService) clientCure() string {
	return "check " + t.setting("CLIENT_ID") + " and " + t.setting("CLIENT_SECRET")
}

func (t *tokenService) addressCure() string {
	return "if this lasts, check " + t.setting("TOKEN_URL") + ", and any proxy on the way"
}
