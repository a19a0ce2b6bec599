package config

import (
	"strings"
	"time"

	"iggybridge/connector/iggy/client"
	"iggybridge/internal/settings"
)

// IggyPrefix begins the variables of [Iggy].
const IggyPrefix = settings.Prefix + "_IGGY"

// Iggy holds the variables of the source.
type Iggy struct {
	URL []string `desc:"Required. A comma list with the HTTP address of each Iggy node."`
	settings.Login
	Token       settings.Secret `desc:"A personal access token, in place of a user name and password."`
	Timeout     time.Duration   `default:"10s" min:"1ms" desc:"The time limit of one request."`
	MaxResponse settings.Size   `split_words:"true" default:"64MiB" desc:"A larger answer is refused."`
	TLS         settings.TLS

	// Config is what they come to.
	Config client.Config `ignored:"true"`
}

var iggySchemes = settings.Schemes{
	"http":       settings.TLSRuledOut,
	"iggy+http":  settings.TLSRuledOut,
	"https":      settings.TLSCalledFor,
	"iggy+https": settings.TLSCalledFor,
}

// Resolve implements [settings.Resolver].
func (v *Iggy) Resolve(r *settings.Reader) {
	if len(v.URL) == 0 {
		r.Fail(&v.URL, "it is missing: give the HTTP address of each Iggy node, as in http://localhost:3000")
	}
	nodes := r.Servers(&v.URL, iggySchemes, "the bridge uses Iggy's HTTP API, as in http://host:3000")
	login := r.Credentials(&v.Login, v.Token, nodes)
	r.AllowOneLogin(login.Password, login.Token)
	if !login.IsSet() {
		r.Fail(&v.Username, "credentials are missing: set it and %s, or else %s", r.Name(&v.Password), r.Name(&v.Token))
	}
	v.Config = client.Config{
		Timeout:     v.Timeout,
		MaxResponse: int64(v.MaxResponse),
		TLS:         v.TLS.Config(r, &v.URL, nodes.TLS),
		Credentials: func() (client.Credentials, error) {
			username, password, token, err := login.Read()
			return client.Credentials{Username: username, Password: password, Token: token}, err
		},
	}

	scheme := "http://"
	if v.Config.TLS != nil {
		scheme = "https://"
	}
	for _, node := range nodes.Addresses {
		defaultPort := "3000"
		if strings.HasPrefix(node.Scheme, "http") {
			defaultPort = "" // a plain URL means the scheme's own port
		}
		v.Config.Nodes = append(v.Config.Nodes, scheme+node.HostPort(defaultPort)+node.Path)
	}
}
