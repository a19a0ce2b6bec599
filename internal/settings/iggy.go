package settings

import (
	"strings"
	"time"

	"iggybridge/connector/iggy/client"
)

// Iggy holds the variables of the source.
type Iggy struct {
	URL []string `desc:"Required. A comma list with the HTTP address of each Iggy node."`
	Login
	Token       Secret        `desc:"A personal access token, in place of a user name and password."`
	Timeout     time.Duration `default:"10s" min:"1ms" desc:"The time limit of one request."`
	MaxResponse Size          `split_words:"true" default:"64MiB" desc:"A larger answer is refused."`
	TLS         TLS

	// Config is what they come to.
	Config client.Config `ignored:"true"`
}

var iggySchemes = map[string]tlsUse{"http": ruledOut, "iggy+http": ruledOut, "https": calledFor, "iggy+https": calledFor}

func (v *Iggy) resolve(r *Reader) {
	if len(v.URL) == 0 {
		r.Fail(&v.URL, "it is missing: give the HTTP address of each Iggy node, as in http://localhost:3000")
	}
	nodes := r.servers(&v.URL, iggySchemes, "the bridge uses Iggy's HTTP API, as in http://host:3000")
	login := r.credentials(&v.Login, v.Token, nodes)
	r.oneLogin(login.password, login.token)
	if !login.isSet() {
		r.Fail(&v.Username, "credentials are missing: set it and %s, or else %s", v.Password.name, v.Token.name)
	}
	v.Config = client.Config{
		Timeout:     v.Timeout,
		MaxResponse: int64(v.MaxResponse),
		TLS:         v.TLS.config(r, &v.URL, nodes.tls),
		Credentials: func() (c client.Credentials, err error) {
			c.Username, c.Password, c.Token, err = login.read()
			return c, err
		},
	}
	for _, node := range nodes.addresses {
		scheme, port := "http://", "3000"
		if v.Config.TLS != nil {
			scheme = "https://"
		}
		if strings.HasPrefix(node.scheme, "http") {
			port = "" // a plain URL means the scheme's own port
		}
		v.Config.Nodes = append(v.Config.Nodes, scheme+node.hostPort(port)+node.path)
	}
}
