package settings

import (
	"fmt"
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
}

func (u Unknown) String() string {
	if u.Meant == "" {
		return fmt.Sprintf("%+q is not a setting and is ignored: --help lists the settings", u.Name)
	}
	return fmt.Sprintf("%+q is not a setting and is ignored: the nearest name is %s", u.Name, u.Meant)
}

// serviceLink matches what Kubernetes sets for a service whose name begins with "bridge".
var serviceLink = regexp.MustCompile(`^\w+_(SERVICE_(HOST|PORT\w*)=|PORT_\d+_(TCP|UDP|SCTP)\w*=|PORT=(tcp|udp|sctp)://)`)

// Unknowns lists the variables that are no setting. Call it once everything has been read or declared.
func (r *Reader) Unknowns() (unknowns []Unknown) {
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(entry, "=")
		tidied := tidyName(name)
		isForUs := strings.HasPrefix(tidied, Prefix+"_") && !serviceLink.MatchString(entry)
		isSet := Unquoted(value) != ""
		isKnown := slices.ContainsFunc(r.variables, func(v *variable) bool { return v.name == name })
		if isForUs && isSet && !isKnown {
			unknowns = append(unknowns, Unknown{Name: name, Meant: r.nearestName(tidied)})
		}
	}
	return unknowns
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
