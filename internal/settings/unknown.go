package settings

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// An Unknown is a variable that has the prefix, but is no setting.
type Unknown struct {
	Name string
	// Meant is the setting for which it is likely a typo, if there is one.
	Meant string
	// Cure, if the caller knows one, replaces the usual advice.
	Cure string
}

func (u Unknown) String() string {
	if u.Cure != "" {
		return fmt.Sprintf("%+q is ignored: %s", u.Name, u.Cure)
	}
	if u.Meant == "" {
		return fmt.Sprintf("%+q is not a setting and is ignored: --help lists the settings", u.Name)
	}
	return fmt.Sprintf("%+q is not a setting and is ignored: the nearest name is %s", u.Name, u.Meant)
}

// serviceLink matches what Kubernetes sets for a service whose name begins with "bridge".
var serviceLink = regexp.MustCompile(`^\w+_(SERVICE_(HOST|PORT\w*)=|PORT_\d+_(TCP|UDP|SCTP)\w*=|PORT=(tcp|udp|sctp)://)`)

// Unknowns lists the variables that are no setting, and have not been refused. Call it once everything has been read or declared.
func (r *Reader) Unknowns() (unknowns []Unknown) {
	for _, name := range r.unknownNames() {
		isSet := Unquoted(os.Getenv(name)) != ""
		if isSet && !slices.Contains(r.refusedUnknowns, name) {
			unknowns = append(unknowns, Unknown{Name: name, Meant: r.nearestName(tidyName(name))})
		}
	}
	return unknowns
}

// RefuseUnknowns notes a mistake for each variable under prefix that is no setting, even an empty one.
// It leaves out those under a longer one of the other prefixes. The owner is the likes of "the route alerts".
// Call it once everything has been read or declared.
func (r *Reader) RefuseUnknowns(prefix, owner string, others []string) {
	for _, name := range r.unknownNames() {
		tidied := tidyName(name)
		belongsToOther := slices.ContainsFunc(others, func(other string) bool {
			return len(other) > len(prefix) && strings.HasPrefix(tidied, other)
		})
		if !strings.HasPrefix(tidied, prefix) || belongsToOther {
			continue
		}
		r.refusedUnknowns = append(r.refusedUnknowns, name)
		r.Note(fmt.Errorf("%+q is not a setting of %s: the nearest name is %s", name, owner, r.nearestUnder(prefix, tidied)))
	}
}

// unknownNames lists the variables that look like ours, but have not been declared.
func (r *Reader) unknownNames() (names []string) {
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		name, _, _ := strings.Cut(entry, "=")
		isForUs := strings.HasPrefix(tidyName(name), Prefix+"_") && !serviceLink.MatchString(entry)
		isKnown := slices.ContainsFunc(r.variables, func(v *variable) bool { return v.name == name })
		if isForUs && !isKnown {
			names = append(names, name)
		}
	}
	return names
}

// nearestUnder returns the nearest name with this prefix, however far that is.
func (r *Reader) nearestUnder(prefix, typed string) (nearest string) {
	fewest := math.MaxInt
	for _, v := range r.variables {
		edits := distance(typed, v.name)
		if strings.HasPrefix(v.name, prefix) && edits < fewest {
			nearest = v.name
			fewest = edits
		}
	}
	return nearest
}

// tidyName undoes the slips that keep a name from being seen as one of ours.
func tidyName(name string) string {
	name = strings.Trim(name, " \t\uFEFF")
	return strings.ReplaceAll(strings.ToUpper(name), "-", "_")
}

// nearestName allows one edit for every three letters, and two at most. It returns "" if no name is that near.
func (r *Reader) nearestName(typed string) (nearest string) {
	letters := len(strings.TrimPrefix(typed, Prefix+"_"))
	allowed := min(letters/3, 2)
	for _, v := range r.variables {
		if edits := distance(typed, v.name); edits <= allowed {
			nearest = v.name
			allowed = edits - 1
		}
	}
	return nearest
}

// addressWord matches the ways in which other programs name a server's address.
var addressWord = regexp.MustCompile(`_(UR[LI]S?|ADDR(ESS|ESSES|S)?|HOSTS?|NODES?|ENDPOINTS?|(BOOTSTRAP_)?SERVERS?|BOOTSTRAP|BROKERS?|BROKER_LIST)$`)

// distance counts edits. It counts one for another word for an address, or for
// leaving off the end of a name, and two for leaving out one of its inner words.
func distance(typed, name string) int {
	edits := levenshtein.ComputeDistance(typed, name)
	sameButForAddressWord := addressWord.ReplaceAllString(typed, "@") == addressWord.ReplaceAllString(name, "@")
	if strings.HasPrefix(name, typed) || sameButForAddressWord {
		return min(edits, 1)
	}
	words := strings.Split(name, "_")
	for i := 1; i < len(words)-1; i++ {
		withoutWord := slices.Concat(words[:i], words[i+1:])
		if strings.Join(withoutWord, "_") == typed {
			return min(edits, 2)
		}
	}
	return edits
}
