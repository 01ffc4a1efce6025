package store

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

// How many calls of Each's function run at once. Redis carries out a pipeline with few breaks, so
// these bound how long other clients wait.
const (
	// Small is for commands whose cost does not grow with the jobs.
	Small = 128
	// Large is for commands that may each read a page of jobs.
	Large = 24
)

// Each calls f for 0 to n-1, so many at once, and returns the first error. The commands that those
// calls send with their context share round trips: all that come while one is out go in the next.
// So code that reads one queue step by step can read hundreds in not many more steps.
func (s *Store) Each(ctx context.Context, n, atOnce int, f func(ctx context.Context, i int) error) error {
	if n == 1 {
		return f(ctx, 0)
	}
	shared := context.WithValue(ctx, pipelinerKey{s}, &pipeliner{ctx: ctx, client: s.client})
	// An error keeps further calls from starting, and those under way run to their end.
	calls, failed := errgroup.WithContext(context.Background())
	calls.SetLimit(atOnce)
	for i := 0; i < n && failed.Err() == nil; i++ {
		calls.Go(func() error { return f(shared, i) })
	}
	return calls.Wait()
}

// All is Each for some functions whose commands are Small.
func (s *Store) All(ctx context.Context, functions ...func(context.Context) error) error {
	return s.Each(ctx, len(functions), Small, func(ctx context.Context, i int) error { return functions[i](ctx) })
}

// pipelinerKey finds a store's pipeliner in a context. It is also the redis.Hook that does so.
type pipelinerKey struct{ store *Store }

// pipelined has the commands that may go in another's round trip. It leaves out any that blocks
// or is about its connection, since a new connection's greeting passes the hooks too.
var pipelined = strings.Fields("evalsha eval get exists del llen hget hmget hgetall hkeys smembers zcard zrange zscan xrange xrevrange")

func (key pipelinerKey) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		p, _ := ctx.Value(key).(*pipeliner)
		if p == nil || p.ctx.Err() != nil || ctx.Err() != nil || !slices.Contains(pipelined, cmd.Name()) {
			return next(ctx, cmd)
		}
		<-p.add(cmd)
		return cmd.Err()
	}
}

func (pipelinerKey) DialHook(next redis.DialHook) redis.DialHook { return next }

func (pipelinerKey) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

// pipeliner sends the commands of one Each, a pipeline at a time.
type pipeliner struct {
	ctx    context.Context
	client redis.UniversalClient

	mu      sync.Mutex
	sending bool
	// next has the commands of the next pipeline, and answered is closed at its end.
	next     []redis.Cmder
	answered chan struct{}
}

func (p *pipeliner) add(cmd redis.Cmder) (answered <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.next = append(p.next, cmd); len(p.next) == 1 {
		p.answered = make(chan struct{})
	}
	if !p.sending {
		p.sending = true
		go p.send() // It ends when nobody waits.
	}
	return p.answered
}

func (p *pipeliner) take() ([]redis.Cmder, chan struct{}) {
	// Callers that are about to send get the chance to join.
	runtime.Gosched()
	p.mu.Lock()
	defer p.mu.Unlock()
	cmds := p.next
	p.next, p.sending = nil, cmds != nil
	return cmds, p.answered
}

func (p *pipeliner) send() {
	for cmds, answered := p.take(); cmds != nil; cmds, answered = p.take() {
		pipe := p.client.Pipeline()
		_ = pipe.BatchProcess(p.ctx, cmds...) // It only adds them.
		_, err := pipe.Exec(p.ctx)
		// A refused greeting is the error of no command.
		if err != nil && !slices.ContainsFunc(cmds, func(cmd redis.Cmder) bool { return cmd.Err() != nil }) {
			for _, cmd := range cmds {
				cmd.SetErr(err)
			}
		}
		close(answered)
	}
}
