package metrics

import "github.com/prometheus/client_golang/prometheus"

// Trigger is one trigger's series.
type Trigger struct {
	registry           *prometheus.Registry
	active             prometheus.Gauge
	delivered, dropped prometheus.Counter
}

// Trigger starts a trigger's series at zero. An earlier one with these labels must have been forgotten.
func (m *Metrics) Trigger(kind, source, queue string) *Trigger {
	labels := prometheus.Labels{"kind": kind, "source": source, "queue": queue}
	t := &Trigger{
		registry: m.registry,
		active: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "jobd_trigger_active", Help: "1 if this instance is reading the channel or stream.", ConstLabels: labels,
		}),
		delivered: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "jobd_trigger_messages_total", Help: "Messages and entries that this instance handed to the queue.", ConstLabels: labels,
		}),
		dropped: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "jobd_trigger_dropped_total", Help: "Messages that this instance dropped, and entries that it found gone from the stream before they made a job.", ConstLabels: labels,
		}),
	}
	m.registry.MustRegister(t.active, t.delivered, t.dropped)
	return t
}

// Active records whether this instance is the one that reads.
func (t *Trigger) Active(reading bool) { t.active.Set(truth(reading)) }

// Delivered counts messages that the queue has.
func (t *Trigger) Delivered(messages int) { t.delivered.Add(float64(messages)) }

// Dropped counts messages that were lost.
func (t *Trigger) Dropped(messages int) { t.dropped.Add(float64(messages)) }

// Forget drops the series.
func (t *Trigger) Forget() {
	for _, series := range []prometheus.Collector{t.active, t.delivered, t.dropped} {
		t.registry.Unregister(series)
	}
}
