package daemon

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"

	"jobd/internal/config"
	"jobd/internal/handler"
	"jobd/internal/handler/batch"
	"jobd/internal/handler/command"
	"jobd/internal/handler/process"
	"jobd/internal/handler/remote"
	"jobd/internal/handler/webhook"
	"jobd/internal/limit"
	"jobd/internal/worker"
)

// handlerSpec is the options of a handler of any kind, less
// the logger. A reload keeps a handler whose spec is unchanged.
type handlerSpec struct {
	owner   poolName
	options any
}

func (s handlerSpec) isProcess() bool {
	_, is := s.options.(process.Options)
	return is
}

// webhookSpec also changes when the files of the queue's tls setting do.
type webhookSpec struct {
	webhook.Options
	certificates [sha256.Size]byte
}

func (d *daemon) handlerSpec(c *config.Config, name poolName) handlerSpec {
	switch q := name.settings(c); {
	case q.Remote:
		return handlerSpec{name, d.remoteOptions(c, name)}
	case q.URL != "":
		return handlerSpec{name, webhookSpec{
			webhook.Options{URL: q.URL, Headers: q.Headers, Secrets: q.Secrets, TLS: q.TLS, Envelope: q.Envelope, Batch: batchLimits(c, name)}, q.TLS.Digest(),
		}}
	case q.Process != nil:
		return handlerSpec{name, process.Options{
			Argv: q.Process, Dir: c.Dir, Env: d.childEnv(c, q), KillGrace: d.poolKillGrace(c, name),
			Concurrency: q.Concurrency, Processes: q.Processes, RecycleAfter: q.RecycleAfter, Backlog: !hasRate(c, name),
		}}
	default:
		return handlerSpec{name, command.Options{
			Argv: q.Command, Dir: c.Dir, Env: d.childEnv(c, q), KillGrace: d.poolKillGrace(c, name), Envelope: q.Envelope, Batch: batchLimits(c, name),
		}}
	}
}

// hasRate reports whether some of a pool's jobs must start just when a rate lets them.
func hasRate(c *config.Config, name poolName) bool {
	rated := func(r limit.KeyRule) bool { return r.Rate.Limit > 0 }
	return slices.ContainsFunc(name.queues(c), func(queue string) bool {
		q := c.Queues[queue]
		keys := cmp.Or(q.PerKey, &limit.PerKey{})
		return q.Rate.Limit > 0 || rated(keys.KeyRule) || slices.ContainsFunc(slices.Collect(maps.Values(keys.Overrides)), rated)
	})
}

// batchLimits is zero without batches, so that a change of concurrency alone keeps such a handler.
func batchLimits(c *config.Config, name poolName) batch.Limits {
	q := name.settings(c)
	if q.Batch.Size == 0 {
		return batch.Limits{}
	}
	limits := batch.Limits{Size: q.Batch.Size, Wait: q.Batch.Wait, Calls: q.Concurrency, Caps: map[string]int{}}
	for _, queue := range name.queues(c) {
		if calls := c.Queues[queue].Concurrency; calls < q.Concurrency {
			limits.Caps[queue] = calls
		}
	}
	return limits
}

func (d *daemon) handler(spec handlerSpec) worker.NewHandler {
	log := d.Log.With(spec.owner.field())
	return func(l handler.Listener) (handler.Handler, error) {
		switch o := spec.options.(type) {
		case webhookSpec:
			o.Log = log
			return webhook.New(o.Options, l)
		case remote.Options:
			o.Log = log
			return d.remote.New(o, l), nil
		case process.Options:
			o.Supervisor, o.Log = d.supervisor, log
			return process.New(o, l), nil
		default:
			c := o.(command.Options)
			c.Supervisor, c.Log = d.supervisor, log
			return command.New(c, l), nil
		}
	}
}
