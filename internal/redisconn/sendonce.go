package redisconn

import (
	"context"
	"errors"
	"io"
	"net"

	"github.com/redis/go-redis/v9"
)

// sendOnce is a hook for Cluster nodes. The Cluster client has one budget for following
// redirects and for repeating a command whose connection broke, so no option turns off
// only the second. Hiding the error's type from it does.
type sendOnce struct{}

func (sendOnce) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		if err != nil && ctx.Err() == nil && mayHaveRun(err) {
			return errors.New("no reply from the Cluster node: " + err.Error())
		}
		return err
	}
}

func (sendOnce) DialHook(next redis.DialHook) redis.DialHook { return next }

func (sendOnce) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func mayHaveRun(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op != "dial"
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
