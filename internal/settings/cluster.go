package settings

import "strings"

// A Cluster names an Iggy cluster. It is empty for the only one.
type Cluster string

// Into puts the cluster's name after the "iggy" or "IGGY" of a default name,
// in the same letter case. After a "/" it stays as it was typed.
func (c Cluster) Into(name, joint string) string {
	switch {
	case c == "" || joint == "":
		return name
	case joint == "/":
		return strings.Replace(name, "iggy", "iggy/"+string(c), 1)
	case strings.HasPrefix(name, "IGGY"):
		return strings.Replace(name, "IGGY", "IGGY"+joint+strings.ToUpper(string(c)), 1)
	}
	return strings.Replace(name, "iggy", "iggy"+joint+strings.ToLower(string(c)), 1)
}
