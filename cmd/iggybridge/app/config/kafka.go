package config

import (
	"slices"
	"strings"

	"iggybridge/internal/settings"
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
		settings.Login
	}
	OAuth kafkaOAuth
	AWS   kafkaAWS
	TLS   settings.TLS

	// Config is what they come to, without a topic, a retention or a logger.
	Config kafka.Config `ignored:"true"`
}

var kafkaSchemes = settings.Schemes{
	"kafka":          settings.TLSAllowed,
	"plaintext":      settings.TLSRuledOut,
	"sasl_plaintext": settings.TLSRuledOut,
	"ssl":            settings.TLSCalledFor,
	"tls":            settings.TLSCalledFor,
	"sasl_ssl":       settings.TLSCalledFor,
}

// The SASL mechanisms that log in with a token. The others take a password.
const (
	oauthBearer = "oauthbearer"
	awsMSKIAM   = "aws-msk-iam"
)

// Resolve implements [settings.Resolver].
func (v *Kafka) Resolve(r *settings.Reader) {
	brokers := r.Servers(&v.Brokers, kafkaSchemes, "write host:9092")
	v.Config = kafka.Config{
		Replication: v.Replication,
		Compression: v.Compression,
		SASL:        v.SASL.Mechanism,
		TLS:         v.TLS.Config(r, &v.Brokers, brokers.TLS),
	}
	for _, broker := range brokers.Addresses {
		v.Config.Brokers = append(v.Config.Brokers, broker.HostPort("9092"))
	}

	login := r.Credentials(&v.SASL.Login, settings.Secret{}, brokers)
	mechanism := v.SASL.Mechanism
	if mechanism != oauthBearer {
		r.Ignore(r.Name(&v.SASL.Mechanism)+" is not "+oauthBearer, &v.OAuth)
	}
	if mechanism != awsMSKIAM {
		r.Ignore(r.Name(&v.SASL.Mechanism)+" is not "+awsMSKIAM, &v.AWS.Region)
	}
	takesToken := mechanism == oauthBearer || mechanism == awsMSKIAM
	offersToken := r.Given(&v.OAuth.TokenURL) || r.Given(&v.OAuth.Token)
	switch {
	case takesToken && login.IsSet():
		r.Fail(&v.SASL.Mechanism, "%s takes no user name or password: remove them, or use plain, scram-sha-256 or scram-sha-512", mechanism)
	case mechanism == oauthBearer:
		v.OAuth.configure(r, &v.Config)
	case mechanism == awsMSKIAM:
		v.AWS.configure(r, &v.Config)
	case mechanism == "" && offersToken:
		r.Fail(&v.SASL.Mechanism, "it is missing, although other settings call for a token: use oauthbearer")
	default:
		v.configurePassword(r, login, brokers)
	}
}

// configurePassword is for the mechanisms that take a password, and for no mechanism.
func (v *Kafka) configurePassword(r *settings.Reader, login settings.Credentials, brokers settings.Servers) {
	if login.Token.IsSet() { // which is how an address with a lone user name is read
		r.Fail(&v.Brokers, "its credentials have no password: set %s and %s", r.Name(&v.SASL.Username), r.Name(&v.SASL.Password))
		return
	}
	if v.SASL.Mechanism == "" {
		if login.IsSet() || slices.ContainsFunc(brokers.Addresses, callsForSASL) {
			r.Fail(&v.SASL.Mechanism, "it is missing, although other settings call for a login: use plain, scram-sha-256, scram-sha-512, oauthbearer or aws-msk-iam")
		}
		return
	}
	if !login.IsSet() {
		r.Fail(&v.SASL.Username, "credentials are missing, although %s is set: set it and %s", r.Name(&v.SASL.Mechanism), r.Name(&v.SASL.Password))
		return
	}
	v.Config.Credentials = func() (username, password string, err error) {
		username, password, _, err = login.Read()
		return username, password, err
	}
}

func callsForSASL(broker settings.Address) bool { return strings.HasPrefix(broker.Scheme, "sasl") }
