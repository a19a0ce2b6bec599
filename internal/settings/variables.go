package settings

import (
	"io"
	"reflect"
	"text/template"

	"github.com/kelseyhightower/envconfig"
)

const prefix = "BRIDGE"

// environment names every variable, for envconfig, the help and the manual alike.
// It uses no envconfig:"NAME" tag, which would also read NAME without the prefix.
type environment struct {
	Iggy  iggyVariables
	Sinks variable `desc:"A comma list of nats, kafka, nats-kv, kafka-state and stdout. By default nats and kafka, where their address is set."`
	NATS  natsVariables
	Kafka kafkaVariables

	Retention         variable `default:"168h" desc:"How long an events topic or stream that the bridge creates keeps an event."`
	Start             variable `default:"current" desc:"Where to start when there is no checkpoint: current (a snapshot), earliest, latest or a cursor."`
	Since             variable `desc:"Skip the records before this time. It needs a start from earliest or a cursor."`
	Until             variable `desc:"Exit with 0 once past this time. It needs a start from earliest or a cursor."`
	Groups            variable `default:"all" desc:"A comma list of the groups to publish; resource and activity stand for their groups, and parents are added."`
	UnknownRecords    variable `split_words:"true" default:"forward" desc:"What to do with a record that this version does not know: forward it, or stop before it."`
	OnReset           variable `split_words:"true" default:"rebuild" desc:"What to do when the server's history is another one: rebuild or stop."`
	PollInterval      variable `split_words:"true" default:"50ms" desc:"The longest wait between polls of an idle log."`
	HeartbeatInterval variable `split_words:"true" default:"30s" desc:"The time between heartbeats on an idle feed, or 0 for none."`
	RebuildInterval   variable `split_words:"true" default:"24h" desc:"The time between snapshots, counted across restarts, or 0 for none."`
	Source            variable `default:"/iggy" desc:"The events' source. A checkpoint written under another one is refused."`

	Checkpoint variable `default:"broker" desc:"Where the cursor is kept: broker (exactly once) or file (at least once). The stdout sink always uses a file."`
	StateDir   variable `split_words:"true" default:"./iggybridge-state" desc:"The folder of the checkpoint files."`
	Lease      variable `default:"10s" desc:"How long a standby waits for a silent bridge before it takes over."`
	Instance   variable `desc:"This bridge's name, which must differ from that of its standbys. By default the host name."`

	HTTPAddr       variable `split_words:"true" default:"127.0.0.1:8099" desc:"The address of the admin server, or off."`
	AdminToken     variable `split_words:"true" desc:"The bearer token for POST /rebuild, which is refused without one."`
	AdminTokenFile variable `split_words:"true" desc:"A file that holds the admin token."`
	LogLevel       variable `split_words:"true" default:"info" desc:"One of debug, info, warn and error."`
	LogFormat      variable `split_words:"true" desc:"Either text or json. By default text on a terminal, otherwise json."`
}

type iggyVariables struct {
	URL variable `desc:"Required. A comma list with the HTTP address of each Iggy node."`
	Login
	Token       variable `desc:"A personal access token, in place of a user name and password."`
	TokenFile   variable `split_words:"true" desc:"A file that holds the token."`
	Timeout     variable `default:"10s" desc:"The time limit of one request."`
	MaxResponse variable `split_words:"true" default:"64MiB" desc:"A larger answer is refused."`
	TLS         tlsVariables
}

type natsVariables struct {
	URL           variable `desc:"A comma list of NATS servers."`
	Stream        variable `default:"IGGY_METADATA" desc:"The stream of the nats sink."`
	SubjectPrefix variable `split_words:"true" default:"iggy.metadata" desc:"What the events' subjects begin with."`
	KVBucket      variable `split_words:"true" default:"iggy_metadata" desc:"The bucket of the nats-kv sink."`
	Replicas      variable `desc:"The replicas of a stream or bucket that the bridge creates. By default 1, or 3 in a cluster."`
	Domain        variable `desc:"The JetStream domain."`
	Login
	Token        variable `desc:"A token to log in with."`
	TokenFile    variable `split_words:"true" desc:"A file that holds the token."`
	NkeySeed     variable `split_words:"true" desc:"The seed of a user's NKey, to log in with."`
	NkeySeedFile variable `split_words:"true" desc:"A file that holds the seed."`
	CredsFile    variable `split_words:"true" desc:"A credentials file with a user's JWT and seed, to log in with."`
	TLS          tlsVariables
}

type kafkaVariables struct {
	Brokers     variable `desc:"A comma list of Kafka brokers."`
	Topic       variable `default:"iggy.metadata" desc:"The topic of the kafka sink."`
	StateTopic  variable `split_words:"true" default:"iggy.metadata.state" desc:"The topic of the kafka-state sink."`
	Replication variable `desc:"The replication factor of a topic that the bridge creates. By default the broker's."`
	Compression variable `default:"none" desc:"One of none, gzip, snappy, lz4 and zstd."`
	SASL        struct {
		Mechanism variable `desc:"One of plain, scram-sha-256 and scram-sha-512. By default there is no login."`
		Login
	}
	TLS tlsVariables
}

// Login is exported only because envconfig skips an embedded type that is not.
type Login struct {
	Username     variable `desc:"The user to log in as."`
	UsernameFile variable `split_words:"true" desc:"A file that holds the user name."`
	Password     variable `desc:"The user's password."`
	PasswordFile variable `split_words:"true" desc:"A file that holds the password."`
}

type tlsVariables struct {
	Enabled    variable `desc:"Either true or false. By default true if the address or another TLS setting calls for TLS."`
	CAFile     variable `split_words:"true" desc:"A PEM file of the authorities to trust, in place of the system's."`
	CertFile   variable `split_words:"true" desc:"A PEM file with the client certificate."`
	KeyFile    variable `split_words:"true" desc:"A PEM file with the client certificate's key."`
	ServerName variable `split_words:"true" desc:"The name to expect in the server's certificate, if not that of its address."`
}

// A variable holds its text unparsed, because envconfig would stop at the
// first mistake, and repeat the value in its error.
type variable struct {
	name, fallback, meaning string
	given                   string
}

// Decode implements [envconfig.Decoder].
func (v *variable) Decode(text string) error {
	v.given = text
	return nil
}

// readEnvironment returns the variables both by field and as a list.
func readEnvironment() (*environment, []*variable) {
	var env environment
	var list []*variable
	// A usage template is envconfig's only way to tell which name it gives a field.
	describe := template.Must(template.New("").Funcs(template.FuncMap{
		"describe": func(v *variable, name string, tags reflect.StructTag) string {
			v.name, v.fallback, v.meaning = name, tags.Get("default"), tags.Get("desc")
			list = append(list, v)
			return ""
		},
	}).Parse(`{{range .}}{{describe .Field.Addr .Key .Tags}}{{end}}`))
	if err := envconfig.Usaget(prefix, &env, io.Discard, describe); err != nil {
		panic(err) // a field that is not a variable
	}
	envconfig.MustProcess(prefix, &env)
	return &env, list
}
