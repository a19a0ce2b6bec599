package config

import (
	"maps"
	"os"
	"strings"
	"testing"
)

var (
	oauth       = minimal.with(vars{"KAFKA_BROKERS": "k", "KAFKA_SASL_MECHANISM": "OAUTHBEARER"})
	oauthClient = oauth.with(vars{"KAFKA_OAUTH_TOKEN_URL": "https://login/token", "KAFKA_OAUTH_CLIENT_ID": "bridge", "KAFKA_OAUTH_CLIENT_SECRET": "hunter2"})
	mskIAM      = oauth.with(vars{"KAFKA_SASL_MECHANISM": "AWS_MSK_IAM"})
)

func TestMistakesInATokenLoginAreNamed(t *testing.T) {
	t.Setenv("AWS_REGION", "")
	t.Setenv("AWS_DEFAULT_REGION", "")
	for _, c := range []struct {
		given       vars
		name, cause string
	}{
		{oauth, "OAUTH_TOKEN_URL", "BRIDGE_KAFKA_OAUTH_TOKEN_FILE"},
		{oauthClient.with(vars{"KAFKA_SASL_MECHANISM": ""}), "SASL_MECHANISM", "oauthbearer"},
		{oauthClient.with(vars{"KAFKA_SASL_USERNAME": "kay", "KAFKA_SASL_PASSWORD": "hunter2"}), "SASL_MECHANISM", "no user name"},
		{oauthClient.with(vars{"KAFKA_OAUTH_CLIENT_ID": ""}), "OAUTH_CLIENT_ID", "missing"},
		{oauthClient.with(vars{"KAFKA_OAUTH_CLIENT_SECRET": ""}), "OAUTH_CLIENT_SECRET", "missing"},
		{oauthClient.with(vars{"KAFKA_OAUTH_TOKEN": "hunter2"}), "OAUTH_TOKEN", "one way"},
		{oauthClient.with(vars{"KAFKA_OAUTH_TOKEN_URL": "login/hunter2"}), "OAUTH_TOKEN_URL", "not a URL"},
		{oauthClient.with(vars{"KAFKA_OAUTH_TOKEN_URL": "https://bridge:hunter2@login"}), "OAUTH_TOKEN_URL", "no credentials"},
		{oauthClient.with(vars{"KAFKA_OAUTH_TOKEN_URL": "http://login", "KAFKA_OAUTH_TLS_SERVER_NAME": "a"}), "OAUTH_TOKEN_URL", "rules out TLS"},
		{oauthClient.with(vars{"KAFKA_OAUTH_EXTENSIONS": "auth=hunter2"}), "OAUTH_EXTENSIONS", "not auth"},
		{oauthClient.with(vars{"KAFKA_OAUTH_EXTENSIONS": "a=1,a=2"}), "OAUTH_EXTENSIONS", "once"},
		{oauthClient.with(vars{"KAFKA_OAUTH_EXTENSIONS": "a:1"}), "OAUTH_EXTENSIONS", "write it like"},
		{mskIAM, "AWS_REGION", "missing"},
		{mskIAM.with(vars{"KAFKA_AWS_REGION": "Ireland"}), "AWS_REGION", "eu-west-1"},
	} {
		_, _, err := load(t, c.given)
		if err == nil || !strings.HasPrefix(err.Error(), "BRIDGE_KAFKA_"+c.name+":") || !strings.Contains(err.Error(), c.cause) ||
			strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: want one line on %s with %q and no secret, got: %v", c.given, c.name, c.cause, err)
		}
	}
}

func TestSettingsOfAnotherLoginAreNotIgnoredInSilence(t *testing.T) {
	t.Setenv("AWS_REGION", "us-gov-west-1")
	for ignored, given := range map[string]vars{
		"KAFKA_AWS_REGION":          oauthClient,
		"KAFKA_OAUTH_SCOPE":         mskIAM,
		"KAFKA_OAUTH_CLIENT_SECRET": oauth.with(vars{"KAFKA_OAUTH_TOKEN": "t"}),
	} {
		s, warnings, err := load(t, given.with(vars{ignored: "x"}))
		if err != nil || s.Kafka.Token == nil || !strings.Contains(strings.Join(warnings, ""), ignored+": ignored") {
			t.Errorf("for %s, got %q and %v", ignored, warnings, err)
		}
	}
}

func TestTokenFileIsReadForEachLogin(t *testing.T) {
	path := file(t, "first")
	cfg := mustLoad(t, oauth.with(vars{"KAFKA_OAUTH_TOKEN_FILE": path, "KAFKA_OAUTH_EXTENSIONS": "logicalCluster=lkc-1, extension_identityPoolId='pool-1',"})).Kafka
	for _, want := range []string{"second", "third"} {
		if err := os.WriteFile(path, []byte(want+" \n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := cfg.Token(t.Context()); got != want || err != nil {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
	if !maps.Equal(cfg.Extensions, extensions{"logicalCluster": "lkc-1", "identityPoolId": "pool-1"}) {
		t.Errorf("the extensions are %q", cfg.Extensions)
	}
}
