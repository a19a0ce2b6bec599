// Package iggy holds what Apache Iggy's metadata change log is made of: groups,
// records and items, and the queries and pages that carry them. It uses no
// network: package client does.
package iggy
