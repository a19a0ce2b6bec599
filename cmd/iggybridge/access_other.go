//go:build !unix

package main

// mayWrite cannot tell here without writing.
func mayWrite(string) error { return nil }
