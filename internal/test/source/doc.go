// Package source holds the tests of the source code itself: its layers, and the heads of its statements.
package source
