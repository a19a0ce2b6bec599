package settings

import (
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestSoundSettingsPassVet(t *testing.T) {
	for _, spec := range []any{new(variety), new(struct{})} {
		if err := Vet("BRIDGE_OWN", spec); err != nil {
			t.Errorf("%T: %v", spec, err)
		}
	}
}

func TestVetNamesAllThatWouldBePassedOver(t *testing.T) {
	type flawed struct {
		Array     [2]int
		Structs   []struct{ Host string }
		Keys      map[[2]int]string
		Complex   complex128
		Address   uintptr
		Interface io.Reader
		Unitless  time.Duration `min:"1"`
		Zero      time.Duration `max:"0s"`
		Waits     time.Duration `oneof:"1s"`
		Grouped   []int         `max:"1,000"`
		Text      string        `min:"3"`
		Bytes     []byte        `max:"9"`
		Share     percent       `max:"9"`
		Mode      fs.FileMode   `max:"700"`
		Flag      bool          `oneof:"true"`
		Needed    string        `required:"yes"`
		Negative  time.Duration `default:"-1s"`
		Chosen    Secret        `oneof:"hunter2"`
		Preset    Secret        `default:"hunter2"`
	}
	text := fmt.Sprint(Vet("BRIDGE_OWN", new(flawed)))
	for _, field := range reflect.VisibleFields(reflect.TypeFor[flawed]()) {
		if !strings.Contains(text, "BRIDGE_OWN_"+strings.ToUpper(field.Name)+": ") || strings.Contains(text, "hunter2") {
			t.Errorf("want %s and no secret in: %s", field.Name, text)
		}
	}
}
