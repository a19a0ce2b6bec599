// Iggybridge follows Apache Iggy's metadata change log into NATS and Kafka.
// Run it with --help for its commands and settings.
package main

import "iggybridge/cmd/iggybridge/app"

// version replaces the source's own, if it is set with -ldflags "-X main.version=...".
var version string

func main() { app.Program{Version: version}.Main() }
