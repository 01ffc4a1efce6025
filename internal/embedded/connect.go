package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/store/redisconn"
)

// Any local user can listen on the port while the server is down, and would be sent the
// password and the jobs. So the port is for producers, and jobd itself connects through
// a socket in the data directory.
const socketFile = "redis.sock"

// maxSocketPath is the longest path that both Linux and macOS take for a socket.
const maxSocketPath = 103

// ErrForeign marks a server that answers on the embedded port but is not the one for
// this data directory.
var ErrForeign = errors.New("the server on the embedded port is not this configuration's Redis")

const foreignFix = "stop that server, or set embedded.port to a free port"

func address(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

func serverURL(port int, password string) string {
	if password == "" {
		return "redis://" + address(port)
	}
	return "redis://" + redisconn.UserInfo(user, password) + "@" + address(port)
}

// URL is where producers reach the server, with the password, which it makes if there is
// none yet. It fails with ErrForeign rather than have the password sent to a stranger.
func URL(ctx context.Context, opts Options) (string, error) {
	password, err := ensurePassword(opts)
	if err == nil {
		err = checkPort(ctx, opts)
	}
	if err != nil {
		return "", err
	}
	return serverURL(opts.Port, password), nil
}

// Target is how a command reaches the server. It writes nothing, and fails with an
// AccessError or ErrForeign.
func Target(ctx context.Context, opts Options) (*redisconn.Target, error) {
	password, err := readPassword(opts)
	if err != nil {
		return nil, err
	}
	if passwordlessPort(opts.Dir) == opts.Port {
		return redisconn.Parse(serverURL(opts.Port, ""))
	}
	if err := checkPort(ctx, opts); err != nil {
		return nil, err
	}
	if errors.Is(trySocket(ctx, opts.Dir), fs.ErrPermission) {
		// This user has the password from the configuration, but cannot tell who listens on the port.
		return nil, &AccessError{"this user cannot enter the embedded Redis's folder, " + opts.Dir, otherUserFix}
	}
	return socketTarget(opts, password)
}

func socketTarget(opts Options, password string) (*redisconn.Target, error) {
	target, err := redisconn.Parse(serverURL(opts.Port, password))
	if err != nil {
		return nil, err
	}
	target.UseDialer(func(ctx context.Context) (net.Conn, error) { return dialSocket(ctx, opts.Dir) })
	return target, nil
}

func dialSocket(ctx context.Context, dir string) (net.Conn, error) {
	path := filepath.Join(dir, socketFile)
	if err := checkNotPlanted(path); err != nil {
		return nil, err
	}
	if len(path) > maxSocketPath {
		short, remove, err := shortPath(dir)
		if err != nil {
			return nil, &net.OpError{Op: "dial", Net: "unix", Err: err}
		}
		defer remove()
		path = filepath.Join(short, socketFile)
	}
	return (&net.Dialer{Timeout: 2 * time.Second}).DialContext(ctx, "unix", path)
}

func trySocket(ctx context.Context, dir string) error {
	conn, err := dialSocket(ctx, dir)
	if err != nil {
		return err
	}
	return conn.Close()
}

// takenAddress returns a loopback address at which something listens on port, or "".
func takenAddress(ctx context.Context, port int) string {
	for _, addr := range []string{address(port), net.JoinHostPort("::1", strconv.Itoa(port))} {
		if conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", addr); err == nil {
			_ = conn.Close()
			return addr
		}
	}
	return ""
}

// checkPort fails if something listens on the port while this directory's server does
// not run. A user who cannot enter the directory has no way to tell.
func checkPort(ctx context.Context, opts Options) error {
	// A server that is starting opens its port a moment before its socket.
	return retryBriefly(ctx, exitGrace/2, func() error {
		if err := trySocket(ctx, opts.Dir); err == nil || errors.Is(err, fs.ErrPermission) || passwordlessPort(opts.Dir) == opts.Port {
			return nil
		}
		addr := takenAddress(ctx, opts.Port)
		if addr == "" {
			return nil
		}
		return fmt.Errorf("%w (something listens on %s, and no Redis runs in %s): %s", ErrForeign, addr, opts.Dir, foreignFix)
	})
}

// Verify checks that client reaches the Redis that keeps its data in dir, so that a
// command never writes to another project's. If nothing answers, the error is the
// client's own; otherwise it is an AccessError or wraps ErrForeign.
func Verify(ctx context.Context, client redis.UniversalClient, dir string) error {
	reply, err := client.ConfigGet(ctx, "dir").Result()
	if redis.IsAuthError(err) || redis.IsPermissionError(err) {
		return &AccessError{"the running Redis has another password than this configuration",
			"restart `jobd serve` if embedded.password or the password file has changed, or else use the daemon's configuration and variables"}
	}
	if _, refused := errors.AsType[redis.Error](err); refused && !redis.IsLoadingError(err) && !redis.HasErrorPrefix(err, "BUSY") {
		return fmt.Errorf("%w (it answered %q): %s", ErrForeign, err.Error(), foreignFix)
	}
	if err != nil {
		return err
	}
	ours, ourErr := os.Stat(dir)
	theirs, theirErr := os.Stat(reply["dir"])
	if ourErr != nil || theirErr != nil || !os.SameFile(ours, theirs) {
		return fmt.Errorf("%w (its data is in %s, not %s): %s", ErrForeign, reply["dir"], dir, foreignFix)
	}
	return nil
}

// withServer runs do on a fresh connection to target, if dir's Redis is there.
func withServer(ctx context.Context, target *redisconn.Target, dir string, do func(context.Context, redis.UniversalClient) error) error {
	client := target.Single()
	defer func() { _ = client.Close() }()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if err := Verify(ctx, client, dir); err != nil {
		return err
	}
	return do(ctx, client)
}
