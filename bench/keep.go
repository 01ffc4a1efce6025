package main

import "bufio"

// serveSaying is the no-op worker with one more member in each answer.
func serveSaying(done *ledger, args []string) error {
	answer := args[0] + `,"ok":true`
	return serveLines(`{"ready":true}`, func(line []byte, out *bufio.Writer) {
		done.record(line)
		send(out, digitsAfter(line, `"seq":`), answer)
	})
}

// keepRow drains jobs that leave a record, a log or their progress.
func keepRow(l *lab) {
	const table, logLine = "Records and logs", `"log":"sent the welcome mail to one more customer"`
	const jobs, id = 100_000, `"id":"job-%d",`
	drain := func(f feature) func(*lab) drained {
		f.jobs = jobs
		return func(l *lab) drained { return f.drain(l, startRedis(l), jobSize) }
	}
	kept := besidePlain(l, table,
		trial{name: "`keep` on the queue", must: featureCost, drain: func(l *lab) drained {
			s := startRedis(l)
			d := feature{member: id, values: distinct, queue: settings{"keep": "7d"}, jobs: jobs}.drain(l, s, jobSize)
			took := s.command("succeeded after 1 attempt", "jobs", "show", queueName, "job-1")
			l.report.figure("`jobs show` of the first of "+number(float64(l.size(jobs)))+" kept jobs", " ms", milliseconds(took), none, none)
			return d
		}},
		trial{name: "A job's own `keep`", must: featureCost, drain: drain(feature{member: id + `"keep":"1h",`, values: distinct})},
		trial{name: "A `log` line", must: featureCost, drain: drain(feature{says: logLine})},
		trial{name: "A `progress` line", must: featureCost, drain: drain(feature{says: `"progress":0.5,"note":"page 1 of 2"`})},
	)[0]
	l.isolate(func(l *lab) {
		peer := drainAsynq(l, l.size(15_000), false)
		l.report.figure("Drain with `keep` on the queue, against asynq's plain drain", "×", kept.rate/peer.rate, atLeast(2), none)
	})
	l.isolate(func(l *lab) {
		l.report.drain(table, "`keep` and a `log` line, at `keep_bytes`", drain(feature{says: logLine, queue: settings{"keep": "7d", "keep_bytes": "8MiB"}})(l))
	})
}
