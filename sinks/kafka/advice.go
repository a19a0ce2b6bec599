package kafka

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"iggybridge/connector"
	"iggybridge/sinks/kafka/internal/wire"
)

// setting returns the name of one of the broker's variables, as the user has set it.
func (c *Config) setting(name string) string { return cmp.Or(c.BrokerPrefix, "BRIDGE_KAFKA_") + name }

func (c *Config) retentionSetting() string { return cmp.Or(c.SettingPrefix, "BRIDGE_") + "RETENTION" }

// command returns a call of one of Kafka's own tools, for these brokers.
func (c *Config) command(tool, arguments string) string {
	return tool + " --bootstrap-server " + strings.Join(c.Brokers, ",") + " " + arguments
}

// orUseAFile is the way around whatever stands in the way of transactions.
const orUseAFile = "or set BRIDGE_CHECKPOINT=file"

var errTransactionTimeout = connector.Refuse("the brokers' transaction.max.timeout.ms is below %d: raise it, %s",
	wire.TransactionTimeout.Milliseconds(), orUseAFile)

// advise adds the cure to a failure that the wire client has recognised, and
// makes it a refusal if waiting cannot help.
func (c *Config) advise(e *wire.Error) error {
	switch e.Cause {
	case wire.UnusableAddress:
		return fmt.Errorf("%w (the address %s is not from %s: %s advertised it. "+
			"If that broker is up, correct its advertised.listeners, or make the address reachable from here)",
			e, e.Broker, c.setting("BROKERS"), e.AdvertisedBy)
	case wire.GreetingFailed:
		return fmt.Errorf("%w: the broker may be restarting, or be down behind a proxy. "+
			"If this lasts, check that the port is Kafka's and whether it speaks TLS (%s)", e, c.setting("TLS_ENABLED"))
	case wire.NotTLS:
		return connector.Refuse("%w: this port does not speak TLS (%s)", e, c.setting("TLS_ENABLED"))
	case wire.WrongServerName:
		return connector.Refuse("%w: use an address that the broker's certificate names, or set %s", e, c.setting("TLS_SERVER_NAME"))
	case wire.CertificateExpired:
		return connector.Refuse("%w: renew the broker's certificate, or correct this host's clock", e)
	case wire.UntrustedBroker:
		return connector.Refuse("%w: give the authority that signed it (%s)", e, c.setting("TLS_CA_FILE"))
	case wire.UntrustedClient:
		return connector.Refuse("%w: give a client certificate that the broker trusts (%s, %s)", e, c.setting("TLS_CERT_FILE"), c.setting("TLS_KEY_FILE"))
	case wire.HandshakeFailed:
		return connector.Refuse("%w: the broker wants a client certificate (%s), or shares no cipher with the bridge", e, c.setting("TLS_CERT_FILE"))
	case wire.OldTLS:
		return connector.Refuse("%w: let the broker offer TLS 1.2 or newer", e)

	case wire.LoginNotOffered:
		return connector.Refuse("%w (%s): %w", e, c.setting("SASL_MECHANISM"), e.Err)
	case wire.WrongMechanism:
		return connector.Refuse("%w (%s)", e, c.setting("SASL_MECHANISM"))
	case wire.WrongCredentials:
		return connector.Refuse("%w: %s", e, c.loginCure())

	case wire.NoTransactions:
		return connector.Refuse("%w: set BRIDGE_CHECKPOINT=file", e)
	case wire.NoCommonVersion:
		return connector.Refuse("%w, which the bridge knows: use a broker that does", e)
	case wire.NoZstd:
		return connector.Refuse("%w: change %s", e, c.setting("COMPRESSION"))
	case wire.UnsupportedFormat:
		return connector.Refuse("%w: set %s=none (%w)", e, c.setting("COMPRESSION"), e.Err)

	case wire.MissingTopic:
		return fmt.Errorf("%w: check its name, or run the bridge first", e)
	case wire.TopicDenied:
		return connector.Refuse("%w", e)
	case wire.TooFewReplicas:
		return fmt.Errorf("%w: bring the brokers back, or lower that setting", e)

	case wire.Fenced:
		return fmt.Errorf("%w: %w", connector.ErrFenced, e)
	case wire.TransactionalIDDenied:
		return connector.Refuse("%w, %s", e, orUseAFile)
	case wire.TimeoutNotAllowed:
		return errTransactionTimeout
	case wire.NoTransactionLog:
		return fmt.Errorf("%w. If this lasts, check that the cluster has as many brokers as its "+
			"transaction.state.log.replication.factor and transaction.state.log.min.isr, %s", e, orUseAFile)
	}
	return e
}

// loginCure is what to check when a login is rejected.
func (c *Config) loginCure() string {
	switch c.SASL {
	case "oauthbearer":
		return fmt.Sprintf("it rejected the token. Check the token's expiry, issuer, audience and scope, the extensions (%s), "+
			"and that the broker can fetch the issuer's keys", c.setting("OAUTH_…"))
	case "aws-msk-iam":
		return fmt.Sprintf("it rejected the AWS identity. Check that its policy allows kafka-cluster:Connect, and that %s is the cluster's",
			c.setting("AWS_REGION"))
	}
	return fmt.Sprintf("check the user name and password (%s, %s)", c.setting("SASL_USERNAME"), c.setting("SASL_PASSWORD"))
}

func (c *Config) warnOfThrottledReads(broker, topic string, throttle time.Duration) {
	c.Logger.Warn("Kafka throttles the bridge's reads: raise the quota (consumer_byte_rate) of its user or of the client id "+clientID,
		"broker", broker, "topic", topic, "throttle", throttle.String())
}

func (c *Config) throttledWrites(broker, topic string) error {
	return fmt.Errorf("broker %s throttles the bridge's writes to topic %s: raise the quota (producer_byte_rate) of its user or of the client id %s, or set %s",
		broker, topic, clientID, c.setting("COMPRESSION"))
}
