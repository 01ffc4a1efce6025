package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// tickQueue has no handler, so that its jobs stay to be counted.
const tickQueue = "ticks"

// schedulesRow gives three instances 100,000 schedules that are due in the same second. It watches
// them between ticks, and then through two ticks, with a kill in the middle of the second.
func schedulesRow(l *lab) {
	n, s, done := l.size(100_000), startRedis(l), newLedger(l, 0)
	var fleet []daemon
	for range 3 {
		d := startJobd(l, s, settings{queueName: noOpWorker(l, done, slots)})
		d.awaitReady()
		fleet = append(fleet, d)
	}
	label := english.Sprintf("%d schedules", n)
	commandsWithout := idleCommands(l, s)

	// Ticks are at multiples of the interval. A sample shows how far off the first one has to be.
	const sampleShare = 20
	began := time.Now()
	setSchedules(l, s, fleet[0], max(1, n/sampleShare), "0 0 29 2 *")
	lead := (time.Since(began) * sampleShare * 3 / 2).Truncate(time.Second) + 10*time.Second
	interval := max(lead, 40*time.Second)
	for time.Until(nextMultiple(interval)) < lead {
		interval += time.Second
	}
	first := nextMultiple(interval)
	second := first.Add(interval)
	began = time.Now()
	setSchedules(l, s, fleet[0], n, fmt.Sprintf("@every %ds", int(interval.Seconds())))
	if time.Now().After(first) {
		l.Fatalf("setting the schedules took until after their first tick")
	}
	l.report.figure("Schedules set through the API, 16 at a time", "/s", float64(n)/time.Since(began).Seconds(), none, none)
	l.report.figure(label+": memory of an idle daemon", " MB", fleet[1].watchMemory(l, 0)(), atMost(40), none)

	enqueued := func() int { return s.count(s.Client.LLen(l.ctx, "queue:"+tickQueue)) }
	l.sleep(time.Until(first))
	slowest, cpu := s.watchPing(), s.cpuSeconds()
	took := l.await("the first tick", 10*time.Millisecond, func() bool { return enqueued() >= n }).Sub(first)
	l.report.figure(label+" due in one second: until the last is enqueued", " s", took.Seconds(), atMost(15), atMost(5))
	l.report.figure(label+" due in one second: Redis CPU for each", " µs", (s.cpuSeconds()-cpu)*1e6/float64(n), none, none)
	l.report.figure(label+" due in one second: slowest PING", " ms", slowest(), atMost(250), atMost(50))

	// The reaper's sweep and the queues' rechecks come with or without schedules, and may fall into one of two leases.
	extra := max(0, min(idleCommands(l, s), idleCommands(l, s))-commandsWithout) / float64(len(fleet))
	l.report.figure(label+" between ticks: extra commands for each instance, apart from the reaper's SCAN", "/s", extra, atMost(1), atMost(0.5))
	l.report.figure(label+" between ticks: keys for the reaper's SCAN to pass, once a minute", "", float64(s.count(s.Client.DBSize(l.ctx))), none, none)

	l.sleep(time.Until(second))
	l.await("a part of the second tick", time.Millisecond, func() bool { return enqueued() > n+n/3 })
	fleet[0].crash(l)
	l.await("the second tick", 10*time.Millisecond, func() bool { return enqueued() >= 2*n })
	l.sleep(3 * time.Second) // for any tick that is offered again
	l.report.figure(label+", two ticks, three instances, one killed: jobs missing or doubled", "", float64(wrongTicks(l, s, n, first, second)), atMost(0), none)
}

func nextMultiple(interval time.Duration) time.Time {
	step := int64(interval.Seconds())
	return time.Unix((time.Now().Unix()/step+1)*step, 0)
}

// crash kills the daemon, which the lab then no longer expects to be running.
func (d daemon) crash(l *lab) {
	l.check(d.cmd.Process.Kill())
	<-d.exited
	d.err = nil
}

// idleCommands is how many commands a second Redis gets over one default lease. It leaves out
// SCAN, which the leader sends once a minute for every 1,000 keys of any kind.
func idleCommands(l *lab, s store) float64 {
	l.sleep(2 * time.Second)
	before, _ := s.commands()
	since := time.Now()
	l.sleep(10 * time.Second)
	after, _ := s.commands()
	return (after - before) / time.Since(since).Seconds()
}

func scheduleName(i int) string { return fmt.Sprint("customer-", i) }

func setSchedules(l *lab, s store, d daemon, n int, schedule string) {
	const callers = 16
	token, client := s.Client.Get(l.ctx, "jobd:token").Val(), &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers}, Timeout: patience}
	defer client.CloseIdleConnections()
	set := func(i int) error {
		body := fmt.Sprintf(`{"schedule":%q,"queue":%q,"overlap":"allow","job":{"payload":{"customer":%d}}}`, schedule, tickQueue, i)
		request, err := http.NewRequestWithContext(l.ctx, http.MethodPut, "http://"+d.listen+"/api/v1/cron/"+scheduleName(i), strings.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		if err == nil && response.StatusCode > http.StatusCreated {
			err = fmt.Errorf("PUT answered %s: %s", response.Status, answer)
		}
		return err
	}
	var group errgroup.Group
	group.SetLimit(callers)
	for i := range n {
		group.Go(func() error { return set(i) })
	}
	l.check(group.Wait())
}

// wrongTicks counts the jobs by which the queue differs from one for each schedule and tick.
func wrongTicks(l *lab, s store, n int, ticks ...time.Time) (wrong int) {
	entries, err := s.Client.LRange(l.ctx, "queue:"+tickQueue, 0, -1).Result()
	l.check(err)
	surplus := map[string]int{}
	for _, entry := range entries {
		_, rest, _ := strings.Cut(entry, `"id":"`)
		id, _, _ := strings.Cut(rest, `"`)
		surplus[id]++
	}
	for _, tick := range ticks {
		for i := range n {
			surplus[scheduleName(i)+"@"+tick.UTC().Format(time.RFC3339)]--
		}
	}
	for _, count := range surplus {
		wrong += max(count, -count)
	}
	return wrong
}
