package app

import "testing"

func TestWhatASinkCannotTellIsAWarning(t *testing.T) {
	list := &checklist{OK: true, quiet: true}
	list.report("kafka: cannot tell whether it may write", nil)
	if want := (checkResult{"kafka", "warn", "cannot tell whether it may write"}); !list.OK || list.Checks[0] != want {
		t.Errorf("got %+v", list)
	}
}
