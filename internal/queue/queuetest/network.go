package queuetest

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Network is a client's hook that drops, repeats and delays calls of scripts, in a seeded order. One goroutine uses it.
type Network struct {
	Rand *rand.Rand
	// Direct reaches the same Redis without faults.
	Direct redis.UniversalClient
	Faulty bool

	late []LateCall
}

// LateCall is a call that is still on its way.
type LateCall struct {
	Args []any
	// Answered says that its sender has had the reply to a copy.
	Answered bool
}

// DialHook implements redis.Hook.
func (n *Network) DialHook(next redis.DialHook) redis.DialHook { return next }

// ProcessPipelineHook gives each script of a pipeline a fate of its own.
func (n *Network) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	one := n.ProcessHook(func(ctx context.Context, cmd redis.Cmder) error { return next(ctx, []redis.Cmder{cmd}) })
	return func(ctx context.Context, cmds []redis.Cmder) error {
		for _, cmd := range cmds {
			cmd.SetErr(one(ctx, cmd))
		}
		return nil
	}
}

// ProcessHook implements redis.Hook.
func (n *Network) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if !n.Faulty || !strings.HasPrefix(cmd.Name(), "eval") {
			return next(ctx, cmd)
		}
		switch n.Rand.IntN(20) {
		case 0: // dropped
		case 1: // the reply is dropped
			_ = next(ctx, cmd)
		case 2: // delayed
			n.late = append(n.late, LateCall{Args: cmd.Args()})
		case 3: // repeated
			n.Direct.Do(ctx, cmd.Args()...)
			return next(ctx, cmd)
		case 4: // repeated much later
			n.late = append(n.late, LateCall{cmd.Args(), true})
			fallthrough
		default:
			return next(ctx, cmd)
		}
		return io.EOF
	}
}

// DeliverLate lets one of the calls that are on their way arrive, if there is any.
func (n *Network) DeliverLate(ctx context.Context) {
	if len(n.late) > 0 {
		k := n.Rand.IntN(len(n.late))
		n.Direct.Do(ctx, n.late[k].Args...)
		n.late = slices.Delete(n.late, k, k+1)
	}
}

// LoseLate has some of those calls never arrive.
func (n *Network) LoseLate(lost func(LateCall) bool) {
	answered := map[string]bool{}
	for _, call := range n.late {
		answered[fmt.Sprint(call.Args)] = answered[fmt.Sprint(call.Args)] || call.Answered
	}
	n.late = slices.DeleteFunc(n.late, func(call LateCall) bool { return lost(LateCall{call.Args, answered[fmt.Sprint(call.Args)]}) })
}
