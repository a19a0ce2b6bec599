package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"iggybridge/internal/admin"
)

// checkHost tries what the bridge needs of the machine that it runs on.
func (c *checklist) checkHost(ctx context.Context, s *setup) {
	if s.config.HTTPAddr != "" {
		c.checkAdminAddress(ctx, string(s.config.HTTPAddr))
	}
	if s.anyOutput((*output).usesFile) {
		c.checkFolder(s.config.StateDir)
	}
}

func (c *checklist) checkAdminAddress(ctx context.Context, address string) {
	what := "admin address " + address
	holder, err := tryAdminAddress(ctx, address)
	if holder != nil {
		c.warn(what, "a bridge is running there (instance %q, source %q), so no other can start: "+
			"unless you are checking or replacing that one, set another BRIDGE_HTTP_ADDR", holder.Instance, holder.Source)
		return
	}
	c.report(what, err)
}

// tryAdminAddress tries more than once, since another check may hold the address for a moment.
func tryAdminAddress(ctx context.Context, address string) (holder *admin.Status, err error) {
	for range 3 {
		var listener net.Listener
		listener, err = listenForAdmin(address)
		if err == nil {
			return nil, listener.Close()
		}
		failed, isSyscall := errors.AsType[*os.SyscallError](err)
		isThisHost := isSyscall && !errors.Is(failed, syscall.EADDRNOTAVAIL)
		if !isThisHost {
			return nil, err // and so nobody there is asked
		}
		if status, fetchErr := admin.FetchStatus(ctx, address); fetchErr == nil {
			return &status, nil
		}
		time.Sleep(20 * time.Millisecond)
	}
	return nil, err
}

func (c *checklist) checkFolder(folder string) {
	what := "checkpoint folder " + folder
	if err := tryFolder(folder); err != nil {
		c.report(what, fmt.Errorf("%w: set BRIDGE_STATE_DIR to a folder that this user can write", err))
		return
	}
	held, err := tryLock(folder)
	if held {
		c.warn(what, "a running bridge has locked it, so no other can start: "+
			"unless you are checking or replacing that one, set another BRIDGE_STATE_DIR")
		return
	}
	c.report(what, err)
}

// tryFolder looks at the folder or, if that is yet to be created, at its nearest parent.
func tryFolder(path string) error {
	info, err := os.Stat(path)
	parent := filepath.Dir(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && parent != path:
		return tryFolder(parent)
	case err != nil:
		return err
	case !info.IsDir():
		return syscall.ENOTDIR
	}
	return mayWrite(path)
}

// tryLock does not create the lock's file. It asks for a shared lock, so that two checks do not see each other.
func tryLock(folder string) (held bool, err error) {
	lock := flock.New(filepath.Join(folder, "lock"), flock.SetFlag(os.O_RDWR))
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil { // another user may have left it
		return false, fmt.Errorf("%w: give it to this user, or remove it while no bridge runs", err)
	}
	return !free, lock.Unlock()
}
