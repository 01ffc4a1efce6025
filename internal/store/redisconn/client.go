package redisconn

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
	"go.uber.org/zap"
)

const (
	dialTimeout = 2 * time.Second
	ioTimeout   = 10 * time.Second
)

// Client is a Pool of go-redis's default size.
func (t *Target) Client() redis.UniversalClient { return t.Pool(0) }

// Single is like Client, but small: for one caller that blocks, and that would
// otherwise starve a shared pool. Closing it interrupts the blocked call.
func (t *Target) Single() redis.UniversalClient { return t.Pool(2) }

// Serial is for one caller that makes one call at a time, and so opens one connection to
// a node. It is not Pool(1), because go-redis dials only once a second after as many
// failed dials as the pool's size, and a lease cannot wait that long.
func (t *Target) Serial() redis.UniversalClient { return t.Pool(1000) }

// Pool returns a new client, which the caller closes. It opens at most size connections to
// each node, and one more for each subscription. It never sends a command again after a
// broken connection or a timeout, since the first one may have run.
func (t *Target) Pool(size int) redis.UniversalClient {
	o := t.options
	o.Addrs = slices.Clone(o.Addrs) // the Sentinel client reorders them in place
	o.PoolSize = size
	o.PipelinePoolSize = -1 // Pipelines would otherwise have ten connections of their own.
	o.Protocol = 2
	o.MaxRetries = -1
	o.DialerRetries = 1 // counts attempts; zero would mean five
	o.DialTimeout = dialTimeout
	o.ReadTimeout, o.WriteTimeout = ioTimeout, ioTimeout
	o.ContextTimeoutEnabled = true
	o.DisableIdentity = true
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}

	switch t.topology {
	case sentinel:
		return redis.NewFailoverClient(o.Failover())
	case cluster:
		return newClusterClient(o.Cluster())
	default:
		return redis.NewClient(o.Simple())
	}
}

// Once is a command that go-redis does not send again. The clients of this package treat every write so.
type Once struct{ redis.Cmder }

// NoRetry is what go-redis asks.
func (Once) NoRetry() bool { return true }

// SetLogger sends go-redis's own messages, for the whole process, to log at debug
// level. They repeat errors that callers get anyway.
func SetLogger(log *zap.Logger) { redis.SetLogger(debugLogger{log}) }

type debugLogger struct{ log *zap.Logger }

func (l debugLogger) Printf(_ context.Context, format string, args ...any) {
	l.log.Debug("go-redis", zap.String("detail", fmt.Sprintf(format, args...)))
}
