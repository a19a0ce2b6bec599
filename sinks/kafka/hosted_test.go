package kafka_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"iggybridge/internal/test/testbed"
)

// enforce makes the gateway refuse a new topic that has a setting which is not allowed.
func (g *gateway) enforce(code *kerr.Error, allowed func(name string, value int) bool) {
	g.intercept(func(request kmsg.Request) (kmsg.Response, verdict) {
		create, ok := request.(*kmsg.CreateTopicsRequest)
		if !ok {
			return nil, pass
		}
		for _, c := range create.Topics[0].Configs {
			if value, _ := strconv.Atoi(*c.Value); !allowed(c.Name, value) {
				response := create.ResponseKind().(*kmsg.CreateTopicsResponse)
				response.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: create.Topics[0].Topic, ErrorCode: code.Code, ErrorMessage: new("not allowed: " + c.Name)}}
				return response, answer
			}
		}
		return nil, pass
	})
}

// offerUpTo makes the gateway offer no newer versions than these, or none for -1, and hang up on others.
func (g *gateway) offerUpTo(newest map[kmsg.Key]int16) {
	g.rewrite(func(response kmsg.Response) {
		if r, ok := response.(*kmsg.ApiVersionsResponse); ok {
			for i, api := range r.ApiKeys {
				if limit, limited := newest[kmsg.Key(api.ApiKey)]; limited {
					r.ApiKeys[i].MaxVersion = limit
				}
			}
			r.ApiKeys = slices.DeleteFunc(r.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool { return api.MaxVersion < 0 })
		}
	})
	g.intercept(func(request kmsg.Request) (kmsg.Response, verdict) {
		if limit, limited := newest[kmsg.Key(request.Key())]; limited && request.GetVersion() > limit {
			return nil, hangUp
		}
		return nil, pass
	})
}

func TestTopicsAreCreatedWithWhatTheBrokerAllows(t *testing.T) {
	t.Parallel()
	for name, service := range map[string]struct {
		refusal      *kerr.Error
		allowed      func(name string, value int) bool
		segmentBytes string
	}{
		"Confluent Cloud": {kerr.PolicyViolation, func(name string, value int) bool {
			return value >= map[string]int{"segment.bytes": 50 << 20, "segment.ms": 14_400_000}[name]
		}, "52428800"},
		"MSK Serverless": {kerr.InvalidConfig, func(name string, _ int) bool {
			return name == "cleanup.policy" || name == "retention.ms"
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, testbed.Kafka(t))
			s.gateway().enforce(service.refusal, service.allowed)
			s.cfg.Retention = time.Hour
			must(t, check(t, s.events(), true))
			s.start().send("1")
			s.holds("1")
			feed := s.cfg.Topic
			segmentBytes := cmp.Or(service.segmentBytes, s.setting(feed, "segment.bytes")) // the broker's default
			s.cfg.Topic += ".state"
			s.bridge(s.state()).activate()
			s.wantSetting(feed, "retention.ms", "3600000")
			s.wantSetting(feed+".checkpoint", "cleanup.policy", "compact")
			s.wantSetting(feed+".checkpoint", "segment.bytes", segmentBytes)
			s.wantSetting(feed+".state", "cleanup.policy", "compact")
		})
	}
}

func TestRetentionThatTheBrokerForbidsIsNotShortenedInSilence(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Kafka(t))
	s.gateway().enforce(kerr.PolicyViolation, func(_ string, value int) bool { return value >= 0 })
	s.cfg.Retention, s.cfg.SettingPrefix = -1, "BRIDGE_ROUTE_AUDIT_"
	wantRefusal(t, check(t, s.events(), true), "BRIDGE_ROUTE_AUDIT_RETENTION")
	wantRefusal(t, s.bridge(s.events()).tryToActivate(), "not allowed: retention.ms")
}

func TestBrokerLikeEventHubsWorksWithAFile(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Kafka(t))
	s.gateway().offerUpTo(map[kmsg.Key]int16{
		kmsg.Produce: 5, kmsg.Fetch: 6, kmsg.ListOffsets: 2, kmsg.Metadata: 5, kmsg.CreateTopics: 2,
		kmsg.DescribeConfigs: -1, kmsg.InitProducerID: -1, kmsg.AddPartitionsToTxn: -1, kmsg.EndTxn: -1,
	})
	wantRefusal(t, check(t, s.events(), true), "BRIDGE_CHECKPOINT=file")
	wantRefusal(t, s.bridge(s.events()).tryToActivate(), "BRIDGE_CHECKPOINT=file")

	s.withFile().cfg.Compression = "zstd"
	wantRefusal(t, check(t, s.events(), false), "BRIDGE_KAFKA_COMPRESSION")
	wantRefusal(t, s.bridge(s.events()).tryToActivate(), "BRIDGE_KAFKA_COMPRESSION")

	s.cfg.Compression, s.cfg.Topic = "gzip", testbed.Name(t)
	must(t, check(t, s.events(), false))
	s.start().send("1", "2")
	b := s.start()
	if b.send("3"); b.grant.Lost {
		t.Error("a restart counts as a loss")
	}
	s.holds("1", "2", "3")
}

func TestEveryVersionOfFetchHidesAbortedEvents(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Kafka(t))
	s.start().send("1")
	s.abandon(s.cfg.Topic, "k", 2)
	s.start().send("2")
	g := s.gateway()
	for version := int16(4); version <= 12; version++ {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			g.offerUpTo(map[kmsg.Key]int16{kmsg.Fetch: version})
			if got := s.scan(); !slices.Equal(got, []string{"1", "2"}) {
				t.Errorf("read %q", got)
			}
		})
	}
	g.offerUpTo(map[kmsg.Key]int16{kmsg.Fetch: 3})
	wantRefusal(t, check(t, s.events(), false), "Fetch")
}
