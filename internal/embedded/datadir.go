package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"jobd/internal/nap"
)

// Two locks guard the data. The daemon holds the first. Redis inherits the second, so
// that it is held for exactly as long as any Redis may write here, even one whose
// daemon was killed. The kernel frees both, so neither can go stale.
const (
	daemonLock = "jobd.lock"  // holds the daemon's process id
	serverLock = "redis.lock" // holds the server's port
)

const (
	pollInterval = 20 * time.Millisecond
	// exitGrace covers a process that was just killed and has yet to let go.
	exitGrace = time.Second
)

// claimDir makes the data directory and takes it for this daemon.
func claimDir(ctx context.Context, dir string, log *zap.Logger) (release func(), err error) {
	if err := makePrivate(dir, log); err != nil {
		return nil, fmt.Errorf("cannot use %s for the embedded Redis (%w): set embedded.dir to a folder that you can write to", dir, err)
	}
	file, err := lock(ctx, filepath.Join(dir, daemonLock), os.Getpid(), func(pid int, waited time.Duration) error {
		if waited < exitGrace {
			return nil
		}
		return fmt.Errorf("another jobd (process %d) runs the embedded Redis in %s: stop it, "+
			"or give this one its own embedded.dir and embedded.port", pid, dir)
	})
	if err != nil {
		return nil, err
	}
	return func() { _ = file.Close() }, nil
}

// makePrivate leaves the mode of a folder that is in use alone: it may be a home or /tmp.
func makePrivate(dir string, log *zap.Logger) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if err != nil || info.Mode().Perm()&0o077 == 0 {
		return err
	}
	if files, err := os.ReadDir(dir); err != nil || len(files) > 0 || os.Chmod(dir, 0o700) != nil {
		log.Warn("other users may be able to read the jobs in the embedded Redis's folder; chmod 700 it", zap.String("dir", dir))
	}
	return nil
}

// lockForServer waits until no earlier Redis uses the directory, and asks one that a
// killed daemon left running to shut down.
func (s *Server) lockForServer(ctx context.Context) (*os.File, error) {
	dir := s.opts.Dir
	return lock(ctx, filepath.Join(dir, serverLock), s.opts.Port, func(port int, waited time.Duration) error {
		if waited > stopTimeout {
			return fmt.Errorf("an earlier Redis (port %d) still uses %s and does not shut down: stop that process", port, dir)
		}
		// Failing is usual here: the server is mostly on its way out already.
		_ = withServer(ctx, port, dir, func(ctx context.Context, client redis.UniversalClient) error {
			return client.Shutdown(ctx).Err()
		})
		return nil
	})
}

// lock takes the file at path and writes note in it. While another holds it, busy is
// called with that one's note, and gives up by returning an error.
func lock(ctx context.Context, path string, note int, busy func(note int, waited time.Duration) error) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("%w: set embedded.dir to a folder that you can write to", err)
	}
	for start := time.Now(); err == nil; {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		switch {
		case err == nil:
			if err = os.WriteFile(path, []byte(strconv.Itoa(note)), 0o600); err == nil {
				return file, nil
			}
		case errors.Is(err, syscall.EWOULDBLOCK):
			text, _ := os.ReadFile(path)
			theirs, _ := strconv.Atoi(string(text)) // zero if they have yet to write it
			if err = busy(theirs, time.Since(start)); err == nil {
				nap.For(ctx, pollInterval)
				err = ctx.Err()
			}
		default:
			err = fmt.Errorf("cannot lock %s (%w): set embedded.dir to a folder on a local disk", path, err)
		}
	}
	_ = file.Close()
	return nil, err
}
