package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobd/internal/redistest"
)

// clusterRow drains the same number of jobs from more and more queues and shards.
func clusterRow(l *lab) {
	var first, last drained
	for i, c := range []struct{ shards, queues int }{{1, 1}, {1, 8}, {3, 12}, {6, 48}} {
		l.isolate(func(l *lab) { last = drainCluster(l, c.shards, c.queues) })
		if i == 0 {
			first = last
		}
	}
	l.report.figure("Redis CPU for each job on 6 shards with 48 queues, against 1 with 1", "×", last.redisCPU/first.redisCPU, none, atMost(1.25))
	l.report.figure("Commands for each job on 6 shards with 48 queues, against 1 with 1", "×", last.details[0].value/first.details[0].value, atMost(1.25), none)
}

// shards are the primaries of a Cluster.
type shards []store

func (all shards) each(measure func(store) float64) (values []float64) {
	for _, s := range all {
		values = append(values, measure(s))
	}
	return values
}

func (all shards) total(measure func(store) float64) (sum float64) {
	for _, value := range all.each(measure) {
		sum += value
	}
	return sum
}

func (all shards) cpuSeconds() float64 { return all.total(store.cpuSeconds) }

func (all shards) settled() bool {
	return !slices.ContainsFunc(all, func(s store) bool { return !s.settled() })
}

// drainCluster gives each shard as many queues as the others, and each queue a worker with the usual slots.
// The jobs arrive at a running daemon, so that starting many queues is not counted.
func drainCluster(l *lab, shardCount, queueCount int) drained {
	cluster := redistest.StartShards(l, shardCount, "--appendfsync", "everysec", "--cluster-node-timeout", "15000")
	var all shards
	for _, server := range cluster.Servers {
		all = append(all, store{server, l})
	}
	each := l.size(480_000) / queueCount
	n := each * queueCount
	done, queues, placed := newLedger(l, n), settings{}, map[*redistest.Server]int{}
	for i := 0; len(queues) < queueCount; i++ {
		name := fmt.Sprint(queueName, i)
		server, offset := cluster.PrimaryFor("queue:"+name), len(queues)*each
		if placed[server]++; placed[server] <= queueCount/shardCount {
			store{server, l}.load("LPUSH", stagedKey(name), each, jobSize, func(i int) []any { return []any{entry(offset+i, jobSize)} })
			queues[name] = noOpWorker(l, done, slots)
		}
	}
	startJobdAt(l, cluster.URL, queues).awaitReady()
	l.sleep(500 * time.Millisecond) // for the workers to start

	var cpu []float64
	var messages, counted float64
	result := timePush(l, all, done, func() {
		for name := range queues {
			l.check(cluster.Client.Rename(l.ctx, stagedKey(name), "queue:"+name).Err())
		}
		// A queue publishes its events until it has been busy for a moment, which says nothing of a steady load.
		began := time.Now()
		l.await("a steady load", 10*time.Millisecond, func() bool {
			return time.Since(began) > 500*time.Millisecond || done.distinct.Load() > done.jobs/2
		})
		messages = all.total(store.busMessages)
		for _, s := range all {
			l.check(s.Client.ConfigResetStat(l.ctx).Err())
		}
		cpu, counted = all.each(store.cpuSeconds), float64(done.jobs-done.distinct.Load())
	})
	var used float64
	for i, after := range all.each(store.cpuSeconds) {
		cpu[i] = after - cpu[i]
		used += cpu[i]
	}
	perJob := func(names ...string) float64 {
		return all.total(func(s store) float64 { return s.number("stats", names...) }) / counted
	}
	result.redisCPU = used * 1e6 / counted
	result.details = []detail{
		{"Commands for each job", perJob("total_commands_processed")},
		{"Jobs for each script", counted / all.total(func(s store) float64 { return s.calls("evalsha") })},
		{"Bytes to and from clients for each job", perJob("total_net_input_bytes", "total_net_output_bytes")},
		{"Messages between shards for each job", (all.total(store.busMessages) - messages) / counted},
		{"CPU of the busiest shard, against the idlest", slices.Max(cpu) / slices.Min(cpu)},
	}
	l.report.drain("Cluster: shards, queues", fmt.Sprintf("%d, %d", shardCount, queueCount), result)
	return result
}

// stagedKey is in the queue's Cluster slot.
func stagedKey(queue string) string { return "{queue:" + queue + "}:staged" }

// busMessages is how many messages the node has sent to other nodes.
func (s store) busMessages() float64 {
	text, err := s.Client.ClusterInfo(s.l.ctx).Result()
	s.l.check(err)
	_, rest, _ := strings.Cut(text, "cluster_stats_messages_sent:")
	count, _, _ := strings.Cut(rest, "\r")
	n, err := strconv.ParseFloat(count, 64)
	s.l.check(err)
	return n
}
