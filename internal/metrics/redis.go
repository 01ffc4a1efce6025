package metrics

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/store"
)

// scrapeTimeout keeps a scrape short when Redis does not answer.
const scrapeTimeout = 2 * time.Second

var (
	redisUp = prometheus.NewDesc("jobd_redis_up", "1 if Redis answered this scrape.", nil, nil)
	memory  = prometheus.NewDesc("jobd_redis_memory_used_ratio",
		"Redis's memory use over maxmemory, or over its machine's memory if it has none. On Cluster, the fullest primary.", nil, nil)
	queueJobs = prometheus.NewDesc("jobd_queue_jobs",
		"Jobs by state, for the whole fleet.", []string{"queue", "state"}, nil)
	paused = prometheus.NewDesc("jobd_queue_paused", "1 if the queue is paused.", []string{"queue"}, nil)
	oldest = prometheus.NewDesc("jobd_queue_oldest_seconds",
		"How long the next waiting job has been ready to run.", []string{"queue"}, nil)
)

// redisCollector reads from Redis at each scrape. What it cannot read it leaves out,
// since a stale or zero depth would look like good news.
type redisCollector struct{ Sources }

func (f redisCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{redisUp, memory, queueJobs, oldest, paused, unservedJobs} {
		out <- desc
	}
}

func (f redisCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}

	up := f.Store.Client().Ping(ctx).Err() == nil
	gauge(redisUp, truth(up))
	if !up {
		return
	}
	if ratio, err := f.Store.MemoryUsed(ctx); err == nil {
		gauge(memory, ratio)
	}
	own := f.Queues()
	for name, s := range countAll(ctx, f.Store, own, queue.Serve) {
		for state, n := range map[string]int{
			"waiting": s.Waiting, "scheduled": s.Scheduled, "suspended": s.Suspended, "held": s.Held, "processing": s.Processing, "dead": s.Dead,
		} {
			gauge(queueJobs, float64(n), name, state)
		}
		gauge(oldest, s.OldestSeconds, name)
		gauge(paused, truth(s.Paused), name)
	}
	for name, n := range countUnserved(ctx, f.Store, own) {
		gauge(unservedJobs, float64(n), name)
	}
}

// countAll leaves out the queues that it cannot count.
func countAll(ctx context.Context, db *store.Store, names []string, open func(*store.Store, string) *queue.Queue) map[string]inspect.Stats {
	var mu sync.Mutex
	counts := map[string]inspect.Stats{}
	_ = db.Each(ctx, len(names), store.Small, func(ctx context.Context, i int) error {
		if s, err := inspect.Count(ctx, open(db, names[i])); err == nil {
			mu.Lock()
			defer mu.Unlock()
			counts[names[i]] = s
		}
		return nil
	})
	return counts
}
