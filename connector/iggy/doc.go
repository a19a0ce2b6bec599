// Package iggy holds what Apache Iggy's metadata change log is made of: groups,
// records and items, and the queries and pages that carry them. It uses no
// network: package client does.
//
// A [Query] asks for a [Page], and [Query.ParseAnswer] reads it. A page holds
// either changes, each a [Record], or part of the current state, as an [Item]
// for each entity. Both keep the server's JSON as it came, and name their entity
// by a subject such as "streams/3/topics/0". [Groups] selects among them.
package iggy
