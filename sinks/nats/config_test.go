package nats

import (
	"net/url"
	"strings"
	"testing"
)

func FuzzNoPasswordIsTakenForAHost(f *testing.F) {
	for _, seed := range []string{"", "a,b", "a/b", "a@b", "a?b#c", "%zz", "a://b", "1,2/3"} {
		f.Add(seed, uint8(0))
	}
	f.Fuzz(func(t *testing.T, password string, scheme uint8) {
		const secret = "hunter2"
		prefix := []string{"", "nats://", "wss://"}[scheme%3]
		for _, userinfo := range []string{"me:" + secret + password, url.UserPassword("me", secret+password).String()} {
			cfg := Config{URL: prefix + userinfo + "@host:4222"}
			servers, err := cfg.servers()
			if err != nil && strings.Contains(err.Error(), secret) {
				t.Errorf("the error repeats the password: %v", err)
			}
			for _, s := range servers {
				if strings.Contains(s.host, secret) && !strings.Contains(password, secret) {
					t.Errorf("%q gives the host %q", userinfo, s.host)
				}
			}
		}
	})
}

func TestAMistakeNamesTheVariableThatWasSet(t *testing.T) {
	for _, test := range []struct{ brokerPrefix, settingPrefix, url, stream, retention string }{
		{"", "", "BRIDGE_NATS_URL", "BRIDGE_NATS_STREAM", "BRIDGE_RETENTION"},
		{"BRIDGE_SINK_B_", "", "BRIDGE_SINK_B_URL", "BRIDGE_SINK_B_STREAM", "BRIDGE_RETENTION"},
		{"BRIDGE_SINK_B_", "BRIDGE_ROUTE_A_", "BRIDGE_SINK_B_URL", "BRIDGE_ROUTE_A_NATS_STREAM", "BRIDGE_ROUTE_A_RETENTION"},
	} {
		_, err := NewEvents(Config{Stream: "a b", Retention: 1, BrokerPrefix: test.brokerPrefix, SettingPrefix: test.settingPrefix})
		for _, variable := range []string{test.url, test.stream, test.retention} {
			if err == nil || !strings.Contains(err.Error(), variable+" ") {
				t.Errorf("got %v: want %s named", err, variable)
			}
		}
	}
}
