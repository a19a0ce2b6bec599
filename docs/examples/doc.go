// Package examples holds the code of the manual, so that it is compiled and tested.
package examples
