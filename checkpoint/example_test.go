package checkpoint_test

import (
	"fmt"

	"iggybridge/checkpoint"
)

// A store of your own keeps the bytes of Encode, and hands them to Decode.
func ExampleDecode() {
	_, err := checkpoint.Decode([]byte(`{"version":99}`))
	fmt.Println(err)
	// Output: unreadable checkpoint: its format version 99 is newer than this bridge's 1: run the newer bridge
}
