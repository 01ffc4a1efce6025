package metrics

import "github.com/prometheus/client_golang/prometheus"

var remoteWorkers = prometheus.NewDesc("jobd_remote_workers",
	"Remote worker processes that are connected to this instance and take the queue's jobs.", []string{"queue"}, nil)

// WatchRemote adds a gauge for each queue that the function gives a count of workers for.
func (m *Metrics) WatchRemote(workers func() map[string]int) {
	m.registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		for queue, n := range workers() {
			out <- prometheus.MustNewConstMetric(remoteWorkers, prometheus.GaugeValue, float64(n), queue)
		}
	}))
}
