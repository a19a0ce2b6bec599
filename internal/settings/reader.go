// Package settings reads the BRIDGE_ variables as people type them. It reports
// every mistake at once, by the variable's name, and never repeats a secret.
//
// Variables are declared as a struct for envconfig, with its tags default, desc,
// required and split_words. An envconfig:"NAME" tag only renames a variable: the
// bare NAME is not read. These tags are added:
//
//	oneof:"a,b"      the words that a value, or each entry of a list or map, may be
//	min, max         the bounds of a number or a time.Duration, in a list or map too
//	or:"off"         what a time.Duration may be instead: off gives 0, and forever gives -1
//	long:"true"      a time.Duration is usually days, so "1M" is refused
//	name:"topic"     which of the rules for names a string must follow
//	cluster:"."      what joins BRIDGE_CLUSTER to the "iggy" of the default
//	verbatim:"true"  keeps quotes and comments, for a value in a language of its own
//
// Begin at [Reader]. The types [Secret], [File], [Size], [Login] and [TLS] are for
// the fields of such a struct. The bridge's own structs are in cmd/iggybridge/app/config.
package settings

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/kelseyhightower/envconfig"

	"iggybridge/internal/base/human"
)

// Prefix begins the name of every variable.
const Prefix = "BRIDGE"

// A Reader reads structs of variables and collects their mistakes. Its methods
// take a variable as a pointer to its field. The zero value is ready for use.
type Reader struct {
	cluster   Cluster
	variables []*variable
	// logins holds the user names and passwords, for PasswordHints.
	logins   []Secret
	mistakes []error
	warnings []string
	// refusedUnknowns names the variables that are no setting, and count as mistakes.
	refusedUnknowns []string
}

// A Resolver is a struct whose variables depend on each other.
type Resolver interface {
	// Resolve is called once each variable has been read, even after a mistake.
	Resolve(r *Reader)
}

type variable struct {
	name string
	tags reflect.StructTag
	// field points into the struct that spec points to.
	field, spec any
	// fileOf is the secret whose _FILE form this is, or nil.
	fileOf *variable
	// givenAs is its name or that of its _FILE form, or "" if neither is set.
	givenAs string
	// refused means that its mistake has been named, and no other will be.
	refused bool
}

// Read fills the struct that spec points to from the variables under prefix, such
// as BRIDGE_NATS. After a mistake it reports false, and the values serve only to find more.
func (r *Reader) Read(prefix string, spec any) bool {
	variablesBefore := len(r.variables)
	mistakesBefore := len(r.mistakes)
	r.Declare(prefix, spec)
	for _, v := range r.variables[variablesBefore:] {
		r.read(v)
	}
	if resolver, ok := spec.(Resolver); ok {
		resolver.Resolve(r)
	}
	return len(r.mistakes) == mistakesBefore
}

// Declare makes the variables known without reading them, for a command that does not need them.
func (r *Reader) Declare(prefix string, spec any) {
	for _, v := range variablesOf(prefix, spec) {
		r.variables = append(r.variables, v)
		switch field := v.field.(type) {
		case *File:
			field.name = v.name
		case *Secret:
			field.name = v.name
			field.file.name = v.name + "_FILE"
			tags := reflect.StructTag(`desc:"A file that holds ` + v.name + `."`)
			r.variables = append(r.variables, &variable{name: field.file.name, tags: tags, field: &field.file, fileOf: v})
		}
	}
}

// variablesOf goes through a usage template, envconfig's only way to tell which name it gives a field.
func variablesOf(prefix string, spec any) (list []*variable) {
	note := func(name string, tags reflect.StructTag, field any) string {
		list = append(list, &variable{name: name, tags: tags, field: field, spec: spec})
		return ""
	}
	usage := template.New("").Funcs(template.FuncMap{"note": note})
	template.Must(usage.Parse(`{{range .}}{{note .Key .Tags .Field.Addr}}{{end}}`))
	if err := envconfig.Usaget(prefix, spec, io.Discard, usage); err != nil {
		panic(fmt.Sprintf("the settings under %s: %v", prefix, err))
	}
	return list
}

// Help lists the variables of the struct that spec points to, each with its default and its meaning.
func Help(prefix string, spec any) string {
	var r Reader
	r.Declare(prefix, spec)
	var help strings.Builder
	for _, v := range r.variables {
		heading := v.name
		if fallback := v.tags.Get("default"); fallback != "" {
			heading += " (default " + fallback + ")"
		}
		fmt.Fprintf(&help, "  %s\n      %s\n", heading, v.tags.Get("desc"))
	}
	return help.String()
}

func (r *Reader) read(v *variable) {
	text := r.lookUp(v)
	if text != "" || v.refused {
		v.givenAs = v.name
	}
	if text == "" {
		text = r.cluster.Into(v.tags.Get("default"), v.tags.Get("cluster"))
	}
	if text == "" {
		return
	}

	err := decode(text, reflect.ValueOf(v.field).Elem(), v.tags)
	if err != nil {
		r.refuse(v, err)
	}
	if cluster, ok := v.field.(*Cluster); ok && err == nil {
		r.cluster = *cluster
	}
	if secret := v.fileOf; secret != nil {
		if secret.givenAs != "" {
			r.Fail(secret.field, "it is set together with %s: keep one", v.name)
		}
		secret.givenAs = v.name
	}
}

// trailingComment matches what some readers of env files pass on as a part of the value.
var trailingComment = regexp.MustCompile(`\s#.*`)

// lookUp returns the variable's text without what an env file leaves around it.
func (r *Reader) lookUp(v *variable) string {
	text := os.Getenv(v.name)
	if v.tags.Get("verbatim") == "true" {
		text = `"` + text + `"` // so that only these quotes are dropped
	}
	isQuoted := strings.TrimSpace(text) != Unquoted(text)
	mayHoldAnything := strings.HasSuffix(v.name, "_PASSWORD")
	if trailingComment.MatchString(text) && !isQuoted && !mayHoldAnything {
		r.refuse(v, errors.New(`the value seems to end in a comment: put that on a line of its own, or quote the value if the "#" is meant`))
		text = trailingComment.ReplaceAllString(text, "")
	}

	text = Unquoted(text)
	switch v.field.(type) {
	case *Secret: // in which spaces between quotes may be meant
		return text
	case *[]string:
		return strings.Join(human.SplitList(text), ",")
	}
	return strings.TrimSpace(text)
}

// find panics on a field that has not been declared, which is a fault of the program.
func (r *Reader) find(field any) *variable {
	i := slices.IndexFunc(r.variables, func(v *variable) bool { return v.field == field })
	return r.variables[i]
}

// within takes a variable, a struct that has been read, or a struct inside one.
func (r *Reader) within(field any) (list []*variable) {
	for _, v := range r.variables {
		if v.field == field || v.spec == field {
			list = append(list, v)
		}
	}
	if len(list) > 0 {
		return list
	}
	for _, inner := range variablesOf("", field) {
		list = append(list, r.find(inner.field))
	}
	return list
}

// Name returns the variable's full name.
func (r *Reader) Name(field any) string { return r.find(field).name }

// Given reports whether the variable is set. A [Secret] may also come from its file.
func (r *Reader) Given(field any) bool { return r.GivenAs(field) != "" }

// Present reports whether the variable is in the environment, even with an empty value.
func (r *Reader) Present(field any) bool {
	_, present := os.LookupEnv(r.Name(field))
	return present
}

// GivenAs returns the name under which the variable is set: its own, or for a [Secret] that of its file.
func (r *Reader) GivenAs(field any) string { return r.find(field).givenAs }
