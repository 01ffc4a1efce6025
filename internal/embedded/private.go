package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// ownFiles is everything that jobd and Redis keep in the data directory.
var ownFiles = []string{
	daemonLock, serverLock, logFile, logFile + ".1", passwordFile, socketFile, "appendonlydir", "appendonly.aof", "dump.rdb",
}

// makePrivate closes the data directory to other users. One that holds other files too
// may be a home or /tmp, so there it closes only jobd's own.
func makePrivate(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	shared := false
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !slices.Contains(ownFiles, entry.Name()) {
			shared = shared || !strings.HasPrefix(entry.Name(), passwordFile+".")
			continue
		}
		if err := errors.Join(checkNotPlanted(path), closeToOthers(path, os.Lstat)); err != nil {
			return err
		}
	}
	if !shared {
		// A mounted volume may belong to someone else. Its files are private all the same.
		_ = closeToOthers(dir, os.Stat)
	}
	return nil
}

func closeToOthers(path string, stat func(string) (fs.FileInfo, error)) error {
	info, err := stat(path)
	if err == nil && info.Mode()&fs.ModeSymlink == 0 && info.Mode().Perm()&0o077 != 0 {
		err = os.Chmod(path, info.Mode().Perm()&0o700)
	}
	if errors.Is(err, fs.ErrNotExist) { // a Redis that is exiting removes its socket
		return nil
	}
	return err
}

// checkNotPlanted refuses another user's file in a folder where anyone may have put it.
func checkNotPlanted(path string) error {
	folder, folderErr := os.Stat(filepath.Dir(path))
	file, fileErr := os.Lstat(path)
	planted := folderErr == nil && fileErr == nil && folder.Mode().Perm()&0o002 != 0 &&
		!slices.Contains([]int{os.Geteuid(), ownerOf(folder)}, ownerOf(file))
	if planted {
		return fmt.Errorf("%s belongs to another user, in a folder that anyone can write to", path)
	}
	return nil
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

// makeDir is os.MkdirAll for private folders, each of which inherits its owner.
func makeDir(dir string) error {
	err := os.Mkdir(dir, 0o700)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(dir) != dir {
		if err = makeDir(filepath.Dir(dir)); err == nil {
			err = os.Mkdir(dir, 0o700)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return inheritOwner(dir)
}

// inheritOwner gives what root has just made to the owner of the folder that it is in.
// Otherwise `sudo jobd redis-url` before the first start would lock the service out.
func inheritOwner(path string) error {
	parent, err := os.Stat(filepath.Dir(path))
	if err != nil || os.Geteuid() != 0 || ownerOf(parent) == 0 {
		return err
	}
	// A container's root may lack the right, and then the daemon is root too.
	_ = os.Lchown(path, ownerOf(parent), int(parent.Sys().(*syscall.Stat_t).Gid))
	return nil
}
