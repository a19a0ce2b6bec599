package settings

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os"
	"regexp"
	"strings"

	"iggybridge/internal/base/human"
	"iggybridge/internal/base/quote"
	"iggybridge/sinks/kafka"
	"iggybridge/sinks/kafka/token"
)

// KafkaOAuth holds the variables of the mechanism oauthbearer.
type KafkaOAuth struct {
	OAuthClient
	Token      Secret     `desc:"A ready token for oauthbearer, in place of client credentials. Its file is read for each login."`
	Extensions Extensions `desc:"A comma list of SASL extensions, each name=value."`
}

// OAuthClient holds those that only client credentials use.
type OAuthClient struct {
	TokenURL     string `split_words:"true" desc:"The token endpoint, for oauthbearer by client credentials."`
	ClientID     string `split_words:"true" desc:"The OAuth client's id."`
	ClientSecret Secret `split_words:"true" desc:"The OAuth client's secret."`
	Scope        string `desc:"The scopes to ask for, with spaces or commas between them."`
	Audience     string `desc:"The audience to ask for."`
	TLS          TLS
}

// KafkaAWS holds the variables of the mechanism aws-msk-iam.
type KafkaAWS struct {
	Region string `desc:"The cluster's region, for aws-msk-iam. By default AWS_REGION or AWS_DEFAULT_REGION."`
}

func (v *KafkaOAuth) configure(r *Reader, cfg *kafka.Config) {
	cfg.Extensions = v.Extensions
	switch {
	case r.Given(&v.Token) && r.Given(&v.TokenURL):
		r.FailByName(v.Token.origin(), "it is set together with %s: keep one way to log in", r.Name(&v.TokenURL))
	case r.Given(&v.Token):
		r.Ignore(v.Token.origin()+" gives the token", &v.OAuthClient)
		cfg.Token = func(context.Context) (string, error) { return v.Token.trimmed() }
	case r.Given(&v.TokenURL):
		v.OAuthClient.configure(r, cfg)
	default:
		r.Fail(&v.TokenURL, "it is missing, although oauthbearer needs it, or %s", v.Token.file.name)
	}
}

func (v *OAuthClient) configure(r *Reader, cfg *kafka.Config) {
	r.need(&v.ClientID, &v.TokenURL)
	r.need(&v.ClientSecret, &v.TokenURL)
	endpoint, err := url.Parse(v.TokenURL)
	if err != nil || endpoint.Host == "" || endpoint.User != nil || endpoint.Scheme != "https" && endpoint.Scheme != "http" {
		r.Fail(&v.TokenURL, "it is not a URL like https://login.example.com/oauth/token, with no credentials in it")
		return
	}
	source, err := token.FromOAuth(token.OAuth{
		URL: v.TokenURL, ClientID: v.ClientID, ClientSecret: v.ClientSecret.Read,
		Scope: strings.Join(human.SplitList(v.Scope), " "), Audience: v.Audience,
		TLS: v.TLS.config(r, &v.TokenURL, webSchemes[endpoint.Scheme]),
	})
	if err == nil { // otherwise the mistake is named above
		cfg.Token, cfg.TokenRefused = source.Token, source.Refused
	}
}

var awsRegion = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)

func (v *KafkaAWS) configure(r *Reader, cfg *kafka.Config) {
	region := Word(cmp.Or(v.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")))
	if region == "" {
		r.Fail(&v.Region, "it is missing, as is AWS_REGION, although aws-msk-iam needs one")
	} else if !awsRegion.MatchString(region) {
		r.Fail(&v.Region, "%s is not a region like eu-west-1", quote.Mention(region))
	}
	source := token.FromAWS(region, nil)
	cfg.Token, cfg.TokenRefused = source.Token, source.Refused
}

// Extensions are SASL extensions, by name.
type Extensions map[string]string

// Decode implements envconfig.Decoder.
func (e *Extensions) Decode(text string) error {
	*e = Extensions{}
	for entry := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		name, value, _ := strings.Cut(entry, "=")
		name, value = strings.TrimPrefix(strings.TrimSpace(name), "extension_"), unquoted(value) // as Java's clients write it
		if _, twice := (*e)[name]; twice || !kafka.ValidExtension(name, value) {
			return errors.New("write it like logicalCluster=lkc-1,identityPoolId=pool-1: each name once, of letters only, and not auth")
		}
		(*e)[name] = value
	}
	return nil
}
