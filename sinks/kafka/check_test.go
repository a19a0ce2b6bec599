package kafka_test

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"iggybridge/internal/test/testbed"
)

func TestRetentionThatDiffersFromTheSettingIsWarnedOf(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Kafka(t))
	s.CreateTopic(s.cfg.Topic, map[string]string{"retention.ms": "3600000"})
	for _, c := range []struct {
		retention         time.Duration
		isDefault, warned bool
	}{{time.Hour, false, false}, {0, false, false}, {2 * time.Hour, true, false}, {2 * time.Hour, false, true}, {-1, false, true}} {
		s.cfg.Retention, s.cfg.RetentionIsDefault = c.retention, c.isDefault
		checked := s.logbook()
		must(t, check(t, s.events(), true))
		ran := s.logbook()
		s.start().activate()
		for _, log := range []string{checked.String(), ran.String()} {
			if n := strings.Count(log, "BRIDGE_RETENTION"); n > 1 || (n == 1 && strings.Contains(log, "retention=1h")) != c.warned {
				t.Errorf("for %+v it logged: %s", c, log)
			}
		}
	}
}

// untold returns what a check that must pass says that it cannot tell.
func untold(t *testing.T, sink checker, brokerCheckpoint bool) (lines string) {
	sink.Check(t.Context(), brokerCheckpoint, func(what string, err error) {
		if must(t, err); strings.HasPrefix(what, "cannot tell ") {
			lines += what + "\n"
		}
	})
	return lines
}

func TestCheckSaysWhatTheBrokerDoesNotDisclose(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.Kafka(t))
	s.gateway().rewrite(func(r kmsg.Response) {
		switch r := r.(type) {
		case *kmsg.MetadataResponse:
			for i := range r.Topics {
				r.Topics[i].AuthorizedOperations = math.MinInt32
			}
		case *kmsg.DescribeConfigsResponse:
			r.Resources[0].ErrorCode = kerr.ClusterAuthorizationFailed.Code
		}
	})
	testbed.MustHold(t, untold(t, s.events(), false), "has Read and Write on topic "+s.cfg.Topic)
	s.start()
	log := s.logbook()
	testbed.MustHold(t, untold(t, s.events(), true), "has Write on topic "+s.cfg.Topic+",", "has cleanup.policy=compact", "transaction.max.timeout.ms")
	if log.String() != "" {
		t.Errorf("it says so a second time: %s", log)
	}
}

func TestCheckFailsWhereTheTransactionLogCannotBeMade(t *testing.T) {
	t.Parallel()
	s := newSite(t, testbed.RealKafka(t, testbed.KafkaOptions{Properties: map[string]string{"transaction.state.log.replication.factor": "3"}}))
	wantRefusal(t, check(t, s.events(), true), "needs 3 brokers, and the cluster has 1")
	wantOutage(t, s.bridge(s.events()).tryToActivate(), "transaction.state.log.replication.factor")
	must(t, errors.Join(check(t, s.events(), false), s.withFile().bridge(s.events()).tryToActivate()))
}

func TestCheckFailsWhereTheBridgeCouldNotWrite(t *testing.T) {
	t.Parallel()
	setting := func(r kmsg.Response, name, value string) {
		if r, ok := r.(*kmsg.DescribeConfigsResponse); ok {
			r.Resources[0].Configs = append(r.Resources[0].Configs, kmsg.DescribeConfigsResponseResourceConfig{Name: name, Value: &value})
		}
	}
	together(t, map[string]func(kmsg.Response){
		"transaction.max.timeout.ms": func(r kmsg.Response) { setting(r, "transaction.max.timeout.ms", "10000") },
		"transaction.state.log.replication.factor": func(r kmsg.Response) {
			setting(r, "transaction.state.log.replication.factor", "3")
			if r, ok := r.(*kmsg.FindCoordinatorResponse); ok {
				r.ErrorCode = kerr.CoordinatorNotAvailable.Code
			}
		},
		"min.insync.replicas": func(r kmsg.Response) {
			setting(r, "min.insync.replicas", "2")
			if r, ok := r.(*kmsg.MetadataResponse); ok && len(r.Topics) > 0 {
				r.Topics[0].Partitions[0].Replicas = []int32{0, 1, 2}
			}
		},
	}, func(t *testing.T, fault func(kmsg.Response)) {
		s := newSite(t, testbed.Kafka(t))
		s.start()
		s.gateway().rewrite(fault)
		_, cause, _ := strings.Cut(t.Name(), "/")
		if err := check(t, s.events(), true); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v", err)
		}
	})
}
