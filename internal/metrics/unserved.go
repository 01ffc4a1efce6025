package metrics

import (
	"context"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"jobd/internal/fleet"
	"jobd/internal/queue"
	"jobd/internal/store"
)

var unservedJobs = prometheus.NewDesc("jobd_unserved_jobs",
	"Jobs that wait in a queue that no running instance serves, for the whole fleet.", []string{"queue"}, nil)

// countUnserved gives the pending jobs of each queue that has some and that nobody serves. Those are queues
// that an instance once had, and up to fleet.MaxUnserved others. What it cannot read it leaves out.
func countUnserved(ctx context.Context, db *store.Store, own []string) map[string]int {
	instances, err := fleet.Instances(ctx, db)
	if err != nil {
		return nil
	}
	served, _ := fleet.Served(ctx, db)
	listed, _ := fleet.Unserved(ctx, db)
	names := slices.DeleteFunc(slices.Concat(served, listed), func(name string) bool {
		return slices.Contains(own, name) || fleet.Serves(instances, name, db.Now())
	})
	counts := map[string]int{}
	for name, s := range countAll(ctx, db, names, queue.New) {
		if s.Pending() > 0 {
			counts[name] = s.Pending()
		}
	}
	return counts
}
