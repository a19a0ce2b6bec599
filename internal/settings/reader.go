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
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/kelseyhightower/envconfig"
)

// Prefix begins the name of every variable.
const Prefix = "BRIDGE"

// A Reader reads structs of variables and collects their mistakes. Its methods
// take a variable as a pointer to its field. The zero value is ready for use.
type Reader struct {
	cluster   Cluster
	variables []*variable
	passwords []Secret
	mistakes  []error
	warnings  []string
}

type variable struct {
	name string
	tags reflect.StructTag
	// field points into the struct that spec points to.
	field, spec any
	// secret is the variable whose _FILE form this is.
	secret *variable
	// givenAs is its name or that of its _FILE form, or "" if neither is set.
	givenAs string
	// refused means that nothing more is said of it.
	refused bool
}

// Read fills the struct that spec points to from the variables under prefix, such
// as BRIDGE_NATS. After a mistake it reports false, and the values serve only to go on.
func (r *Reader) Read(prefix string, spec any) bool {
	known, mistakes := len(r.variables), len(r.mistakes)
	r.Declare(prefix, spec)
	for _, v := range r.variables[known:] {
		r.read(v)
	}
	if spec, ok := spec.(interface{ resolve(*Reader) }); ok { // its variables depend on each other
		spec.resolve(r)
	}
	return len(r.mistakes) == mistakes
}

// Declare makes the variables known without reading them, for a command that does not need them.
func (r *Reader) Declare(prefix string, spec any) {
	for _, v := range variablesOf(prefix, spec) {
		r.variables = append(r.variables, v)
		switch field := v.field.(type) {
		case *File:
			field.name = v.name
		case *Secret:
			field.name, field.file.name = v.name, v.name+"_FILE"
			tags := reflect.StructTag(`desc:"A file that holds ` + v.name + `."`)
			r.variables = append(r.variables, &variable{name: field.file.name, tags: tags, field: &field.file, secret: v})
		}
	}
}

// variablesOf goes through a usage template, envconfig's only way to tell which name it gives a field.
func variablesOf(prefix string, spec any) (list []*variable) {
	note := func(name string, tags reflect.StructTag, field any) string {
		list = append(list, &variable{name: name, tags: tags, field: field, spec: spec})
		return ""
	}
	usage := template.Must(template.New("").Funcs(template.FuncMap{"note": note}).Parse(`{{range .}}{{note .Key .Tags .Field.Addr}}{{end}}`))
	if err := envconfig.Usaget(prefix, spec, io.Discard, usage); err != nil {
		panic(fmt.Sprintf("the settings under %s: %v", prefix, err))
	}
	return list
}

// Help lists the variables of the struct that spec points to, each with its default and its meaning.
func Help(prefix string, spec any) (help string) {
	var r Reader
	r.Declare(prefix, spec)
	for _, v := range r.variables {
		if fallback := v.tags.Get("default"); fallback != "" {
			v.name += " (default " + fallback + ")"
		}
		help += fmt.Sprintf("  %s\n      %s\n", v.name, v.tags.Get("desc"))
	}
	return help
}

var trailingComment = regexp.MustCompile(`\s#.*`)

func (r *Reader) read(v *variable) {
	text := os.Getenv(v.name)
	if v.tags.Get("verbatim") == "true" {
		text = `"` + text + `"` // for the quotes and comments that are dropped below
	}
	// Some readers of env files pass on a comment. Quotes keep a "#" that is meant, and a password may hold anything.
	if strings.TrimSpace(text) == unquoted(text) && trailingComment.MatchString(text) && !strings.HasSuffix(v.name, "_PASSWORD") {
		r.refuse(v, `the value seems to end in a comment: put that on a line of its own, or quote the value if the "#" is meant`)
		text = trailingComment.ReplaceAllString(text, "")
	}
	if text = tidy(text, v.field); text != "" || v.refused {
		v.givenAs = v.name
	}
	if text = cmp.Or(text, r.cluster.Into(v.tags.Get("default"), v.tags.Get("cluster"))); text == "" {
		return
	}
	if err := decode(text, reflect.ValueOf(v.field).Elem(), v.tags); err != nil {
		r.refuse(v, err.Error())
	} else if cluster, ok := v.field.(*Cluster); ok {
		r.cluster = *cluster
	}
	if v.secret != nil {
		if v.secret.givenAs != "" {
			r.Fail(v.secret.field, "it is set together with %s: keep one", v.name)
		}
		v.secret.givenAs = v.name
	}
}

func (r *Reader) find(field any) *variable {
	return r.variables[slices.IndexFunc(r.variables, func(v *variable) bool { return v.field == field })]
}

// within takes a variable, a struct that has been read, or a struct inside one.
func (r *Reader) within(field any) []*variable {
	list := slices.DeleteFunc(slices.Clone(r.variables), func(v *variable) bool { return v.field != field && v.spec != field })
	if len(list) == 0 {
		for _, v := range variablesOf("", field) {
			list = append(list, r.find(v.field))
		}
	}
	return list
}

// Name returns the variable's full name.
func (r *Reader) Name(field any) string { return r.find(field).name }

// Given reports whether the variable is set. A [Secret] may also come from its file.
func (r *Reader) Given(field any) bool { return r.find(field).givenAs != "" }

// Fail notes a mistake in the variable.
func (r *Reader) Fail(field any, format string, args ...any) {
	if v := r.find(field); !v.refused {
		r.FailByName(v.name, format, args...)
	}
}

func (r *Reader) refuse(v *variable, why string) {
	r.Fail(v.field, "%s", why)
	v.refused = true
}

// need notes a mistake if the variable by is set and this one is not.
func (r *Reader) need(field, by any) {
	if r.Given(by) && !r.Given(field) {
		r.Fail(field, "it is missing, although %s is set", r.Name(by))
	}
}

// FailByName notes a mistake in something that has no field, such as a whole sink.
func (r *Reader) FailByName(name, format string, args ...any) {
	r.mistakes = append(r.mistakes, fmt.Errorf("%s: %s", name, fmt.Sprintf(format, args...)))
}

// Err has one line for each mistake.
func (r *Reader) Err() error { return errors.Join(r.mistakes...) }

// Complete reports whether every required variable of the struct is set.
func (r *Reader) Complete(spec any) bool { return len(r.missing(spec)) == 0 }

// Require is like Complete, and notes the mistakes. The user is the likes of "the sink nats".
func (r *Reader) Require(spec any, user string) bool {
	for _, v := range r.missing(spec) {
		r.refuse(v, "it is missing, although "+user+" needs it")
	}
	return r.Complete(spec)
}

func (r *Reader) missing(spec any) []*variable {
	return slices.DeleteFunc(r.within(spec), func(v *variable) bool {
		required, _ := strconv.ParseBool(v.tags.Get("required"))
		return !required || v.tags.Get("default") != "" || v.givenAs != ""
	})
}
