package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"

	"iggybridge/internal/base/human"
	"iggybridge/internal/base/quote"
	"iggybridge/internal/settings"
	"iggybridge/sinks/kafka"
	"iggybridge/sinks/kafka/token"
)

// kafkaOAuth holds the variables of the mechanism oauthbearer.
type kafkaOAuth struct {
	OAuthClient
	Token      settings.Secret `desc:"A ready token for oauthbearer, in place of client credentials. Its file is read for each login."`
	Extensions extensions      `desc:"A comma list of SASL extensions, each name=value."`
}

// OAuthClient holds those that only client credentials use. It is exported
// because envconfig skips an embedded type that is not.
type OAuthClient struct {
	TokenURL     string          `split_words:"true" desc:"The token endpoint, for oauthbearer by client credentials."`
	ClientID     string          `split_words:"true" desc:"The OAuth client's id."`
	ClientSecret settings.Secret `split_words:"true" desc:"The OAuth client's secret."`
	Scope        string          `desc:"The scopes to ask for, with spaces or commas between them."`
	Audience     string          `desc:"The audience to ask for."`
	TLS          settings.TLS
}

// kafkaAWS holds the variables of the mechanism aws-msk-iam.
type kafkaAWS struct {
	Region string `desc:"The cluster's region, for aws-msk-iam. By default AWS_REGION or AWS_DEFAULT_REGION."`
}

func (v *kafkaOAuth) configure(r *settings.Reader, cfg *kafka.Config) {
	cfg.Extensions = v.Extensions
	switch {
	case r.Given(&v.Token) && r.Given(&v.TokenURL):
		r.Note(fmt.Errorf("%s: it is set together with %s: keep one way to log in", r.GivenAs(&v.Token), r.Name(&v.TokenURL)))
	case r.Given(&v.Token):
		r.Ignore(r.GivenAs(&v.Token)+" gives the token", &v.OAuthClient)
		cfg.Token = func(context.Context) (string, error) { return settings.ReadTrimmed(v.Token) }
	case r.Given(&v.TokenURL):
		v.OAuthClient.configure(r, cfg)
	default:
		r.Fail(&v.TokenURL, "it is missing, although oauthbearer needs it, or %s_FILE", r.Name(&v.Token))
	}
}

var webSchemes = settings.Schemes{"http": settings.TLSRuledOut, "https": settings.TLSCalledFor}

func (v *OAuthClient) configure(r *settings.Reader, cfg *kafka.Config) {
	r.RequireWith(&v.ClientID, &v.TokenURL)
	r.RequireWith(&v.ClientSecret, &v.TokenURL)
	endpoint, err := url.Parse(v.TokenURL)
	if err != nil || !isTokenEndpoint(endpoint) {
		r.Fail(&v.TokenURL, "it is not a URL like https://login.example.com/oauth/token, with no credentials in it")
		return
	}
	tokens, err := token.FromOAuth(token.OAuth{
		URL:           v.TokenURL,
		ClientID:      v.ClientID,
		ClientSecret:  v.ClientSecret.Read,
		Scope:         strings.Join(human.SplitList(v.Scope), " "),
		Audience:      v.Audience,
		TLS:           v.TLS.Config(r, &v.TokenURL, webSchemes[endpoint.Scheme]),
		SettingPrefix: strings.TrimSuffix(r.Name(&v.ClientID), "CLIENT_ID"),
	})
	if err != nil {
		return // the mistake is named above
	}
	cfg.Token = tokens.Token
	cfg.TokenRefused = tokens.Refused
}

func isTokenEndpoint(u *url.URL) bool {
	_, isWeb := webSchemes[u.Scheme]
	return isWeb && u.Host != "" && u.User == nil
}

var awsRegion = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)

func (v *kafkaAWS) configure(r *settings.Reader, cfg *kafka.Config) {
	region := cmp.Or(v.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	region = settings.Word(region)
	switch {
	case region == "":
		r.Fail(&v.Region, "it is missing, as is AWS_REGION, although aws-msk-iam needs one")
	case !awsRegion.MatchString(region):
		r.Fail(&v.Region, "%s is not a region like eu-west-1", quote.Mention(region))
	}
	tokens := token.FromAWS(region, nil)
	cfg.Token = tokens.Token
	cfg.TokenRefused = tokens.Refused
}

// extensions are SASL extensions, by name.
type extensions map[string]string

func (e *extensions) Decode(text string) error {
	byName := extensions{}
	for entry := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		name, value, _ := strings.Cut(entry, "=")
		name = strings.TrimPrefix(strings.TrimSpace(name), "extension_") // as Java's clients write it
		value = settings.Unquoted(value)
		if _, twice := byName[name]; twice || !kafka.ValidExtension(name, value) {
			return errors.New("write it like logicalCluster=lkc-1,identityPoolId=pool-1: each name once, of letters only, and not auth")
		}
		byName[name] = value
	}
	*e = byName
	return nil
}
