package embedded

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/sleep"
	"jobd/internal/store/redisconn"
)

// Two locks guard the data. The daemon holds the first. Redis inherits the second, so
// that it is locked for exactly as long as any Redis may write here, even one whose
// daemon was killed. The kernel frees both, so neither can go stale.
const (
	daemonLock = "jobd.lock"  // holds the daemon's process id
	serverLock = "redis.lock" // holds 0, or the port of a server that has no password
)

const (
	pollInterval = 20 * time.Millisecond
	// exitGrace covers a process that was just killed and has yet to let go.
	exitGrace = time.Second
)

// claimDir makes the data directory and takes it for this daemon.
func claimDir(ctx context.Context, dir string) (release func(), err error) {
	if err = makeDir(dir); err == nil {
		err = makePrivate(dir)
	}
	if err != nil {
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

// lockForServer waits until no earlier Redis uses the directory, and asks one that a
// killed daemon left running to shut down.
func (s *Server) lockForServer(ctx context.Context) (*os.File, error) {
	dir := s.opts.Dir
	return lock(ctx, filepath.Join(dir, serverLock), 0, func(port int, waited time.Duration) (err error) {
		if waited > stopTimeout {
			return fmt.Errorf("an earlier Redis still uses %s and does not shut down: stop that process", dir)
		}
		target := s.target
		if port != 0 {
			if target, err = redisconn.Parse(serverURL(port, "")); err != nil {
				return err
			}
		}
		// Failing is usual here: the server is mostly on its way out already.
		_ = withServer(ctx, target, dir, func(ctx context.Context, client redis.UniversalClient) error {
			return client.Shutdown(ctx).Err()
		})
		return nil
	})
}

// passwordlessPort is the port of the Redis that jobd's first release is running in dir,
// or 0. That Redis has no password and no socket.
func passwordlessPort(dir string) int {
	path := filepath.Join(dir, serverLock)
	file, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer func() { _ = file.Close() }()
	text, _ := io.ReadAll(file)
	port, _ := strconv.Atoi(string(text))
	if port == 0 || checkNotPlanted(path) != nil || syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == nil {
		return 0
	}
	return port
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
				sleep.For(ctx, pollInterval)
				err = ctx.Err()
			}
		default:
			err = fmt.Errorf("cannot lock %s (%w): set embedded.dir to a folder on a local disk", path, err)
		}
	}
	_ = file.Close()
	return nil, err
}
