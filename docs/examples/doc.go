// Package examples holds the code of docs/consuming.md, so that it is compiled and tested.
package examples
