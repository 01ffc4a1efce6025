package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"jobd/internal/admin"
	"jobd/internal/config"
	"jobd/internal/daemon"
	"jobd/internal/doctor"
	"jobd/internal/embedded"
	"jobd/internal/store"
	"jobd/internal/store/redisconn"
)

// connectTimeout bounds the first contact, for a server that accepts and then says nothing.
const connectTimeout = 3 * time.Second

// connect opens the configured Redis and makes sure that it is usable. The caller closes the store.
func (g *globals) connect(cmd *cobra.Command) (*store.Store, *config.Config, error) {
	cfg, err := g.loadForOperator(cmd)
	if err != nil {
		return nil, nil, err
	}
	target, err := daemon.Target(cfg)
	if err != nil && cfg.Redis == config.RedisEmbedded {
		return nil, nil, err
	}
	if err != nil {
		return nil, nil, usageError{err}
	}
	redisconn.SetLogger(zap.NewNop())
	db := daemon.OpenStore(target, cfg)
	if cfg.MinReplicas < 0 { // Otherwise each write's own error says so.
		db.OnWaitRefused(func(err error) {
			f := doctor.WaitRefused(err, cfg.MinReplicas)
			warnf("warning: %s; %s", f.Message, f.Fix)
		})
	}

	ctx, cancel := context.WithTimeout(cmd.Context(), connectTimeout)
	defer cancel()
	if cfg.Redis == config.RedisEmbedded {
		err = embedded.Verify(ctx, db.Client(), cfg.Embedded.Dir)
	}
	if err == nil {
		err = db.CheckForCommand(ctx)
	}
	if errors.Is(err, store.ErrNeedsClusterKeys) { // A command follows the fleet, so that --redis alone is enough.
		db.UseClusterKeys()
		err = nil
	}
	if err != nil {
		_ = db.Close()
		return nil, nil, fmt.Errorf("cannot use Redis at %s: %w%s", target, err, connectHint(cfg, err))
	}
	return db, cfg, nil
}

// loadForOperator reads the configuration for a command that runs no jobs, and has to work while a queue's settings are broken.
func (g *globals) loadForOperator(cmd *cobra.Command) (*config.Config, error) {
	return g.load(cmd, config.Options{SkipHandlers: true, Warn: func(mistake error) {
		// The first mistake may cause the others, and a command may read the file twice.
		if !g.warned {
			warnf("warning: %s\nThis command goes on without that part of the file, which `jobd serve` refuses.", mistake)
		}
		g.warned = true
	}})
}

func fleetOf(db *store.Store, cfg *config.Config) admin.Fleet {
	return daemon.Fleet(db, func() *config.Config { return cfg })
}

func connectHint(cfg *config.Config, err error) string {
	switch {
	case errors.Is(err, embedded.ErrForeign), errors.As(err, new(*embedded.AccessError)), errors.Is(err, store.ErrNewerLayout):
		return "" // these name their own fix
	case errors.Is(err, store.ErrNeedsPlainKeys):
		return "; " + doctor.Unusable(err).Fix
	case cfg.Redis == config.RedisEmbedded:
		return "\nThe embedded Redis runs inside the daemon: start `jobd serve` first."
	case redisconn.Fix(err) != "":
		return "\n" + redisconn.Fix(err)
	case redis.IsAuthError(err):
		return "\nCheck the user and password. In a URL, \"%41\" is read as \"A\"; JOBD_REDIS_PASSWORD takes a password as it is."
	case redis.IsPermissionError(err):
		return "\nGive the Redis user that permission with ACL SETUSER."
	case cfg.Path == "":
		return "\nName a running Redis with --redis, or a configuration with -c; `jobd init` writes one."
	}
	return "\nCheck that Redis is running there, or name another with --redis."
}

// interruptible ends the context at the first SIGINT or SIGTERM, so that a command
// can say how far it got. A second signal kills as usual.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
