package settings

import (
	"slices"
	"strings"

	"iggybridge/sinks/kafka"
)

// Kafka holds the variables of the sinks kafka and kafka-state.
type Kafka struct {
	Brokers     []string `required:"true" desc:"A comma list of Kafka brokers."`
	Topic       string   `name:"topic" default:"iggy.metadata" cluster:"." desc:"The topic of the kafka sink."`
	StateTopic  string   `name:"topic" split_words:"true" default:"iggy.metadata.state" cluster:"." desc:"The topic of the kafka-state sink."`
	Replication int      `min:"1" max:"32767" desc:"The replication factor of a topic that the bridge creates. By default the broker's."`
	Compression string   `default:"none" oneof:"none,gzip,snappy,lz4,zstd" desc:"One of none, gzip, snappy, lz4 and zstd."`
	SASL        struct {
		Mechanism string `oneof:"plain,scram-sha-256,scram-sha-512,oauthbearer,aws-msk-iam" desc:"One of plain, scram-sha-256, scram-sha-512, oauthbearer and aws-msk-iam. By default there is no login."`
		Login
	}
	OAuth KafkaOAuth
	AWS   KafkaAWS
	TLS   TLS

	// Config is what they come to, without a topic, a retention or a logger.
	Config kafka.Config `ignored:"true"`
}

var kafkaSchemes = map[string]tlsUse{"kafka": allowed, "plaintext": ruledOut, "sasl_plaintext": ruledOut, "ssl": calledFor, "tls": calledFor, "sasl_ssl": calledFor}

func (v *Kafka) resolve(r *Reader) {
	brokers := r.servers(&v.Brokers, kafkaSchemes, "write host:9092")
	v.Config = kafka.Config{
		Replication: v.Replication,
		Compression: v.Compression,
		SASL:        v.SASL.Mechanism,
		TLS:         v.TLS.config(r, &v.Brokers, brokers.tls),
	}
	for _, broker := range brokers.addresses {
		v.Config.Brokers = append(v.Config.Brokers, broker.hostPort("9092"))
	}

	login := r.credentials(&v.SASL.Login, Secret{}, brokers)
	wantsLogin := login.isSet() || slices.ContainsFunc(brokers.addresses, func(a address) bool { return strings.HasPrefix(a.scheme, "sasl") })
	mechanism := r.Name(&v.SASL.Mechanism)
	if v.SASL.Mechanism != "oauthbearer" {
		r.Ignore(mechanism+" is not oauthbearer", &v.OAuth)
	}
	if v.SASL.Mechanism != "aws-msk-iam" {
		r.Ignore(mechanism+" is not aws-msk-iam", &v.AWS.Region)
	}
	switch {
	case login.isSet() && (v.SASL.Mechanism == "oauthbearer" || v.SASL.Mechanism == "aws-msk-iam"):
		r.Fail(&v.SASL.Mechanism, "%s takes no user name or password: remove them, or use plain, scram-sha-256 or scram-sha-512", v.SASL.Mechanism)
	case v.SASL.Mechanism == "oauthbearer":
		v.OAuth.configure(r, &v.Config)
	case v.SASL.Mechanism == "aws-msk-iam":
		v.AWS.configure(r, &v.Config)
	case v.SASL.Mechanism == "" && (r.Given(&v.OAuth.TokenURL) || r.Given(&v.OAuth.Token)):
		r.Fail(&v.SASL.Mechanism, "it is missing, although other settings call for a token: use oauthbearer")
	case login.token.IsSet():
		r.Fail(&v.Brokers, "its credentials have no password: set %s and %s", v.SASL.Username.name, v.SASL.Password.name)
	case v.SASL.Mechanism == "" && wantsLogin:
		r.Fail(&v.SASL.Mechanism, "it is missing, although other settings call for a login: use plain, scram-sha-256, scram-sha-512, oauthbearer or aws-msk-iam")
	case v.SASL.Mechanism != "" && !login.isSet():
		r.Fail(&v.SASL.Username, "credentials are missing, although %s is set: set it and %s", mechanism, v.SASL.Password.name)
	case v.SASL.Mechanism != "":
		v.Config.Credentials = func() (username, password string, err error) {
			username, password, _, err = login.read()
			return username, password, err
		}
	}
}
