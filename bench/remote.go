package main

import (
	"os/exec"
	"time"

	"jobd/internal/redistest"
)

// remoteWorker is a queue that one process serves in a role, through a `jobd work` whose link has this round trip.
func remoteWorker(role string, distance time.Duration) counted {
	return counted{
		queue: settings{"remote": true, "concurrency": slots},
		size:  jobSize,
		connect: func(l *lab, s store, d daemon) {
			token, err := s.Client.Get(l.ctx, "jobd:token").Result()
			l.check(err)
			server := d.listen
			if distance > 0 {
				server = redistest.Relay(l, server, distance)
			}
			work := exec.Command(l.jobd, "work", "--server", "http://"+server, "--queue", queueName, "--", l.self, role, newLedger(l, 0).path)
			start(l, work, "JOBD_TOKEN="+token)
		},
	}
}

func remoteRow(l *lab) {
	var near, far, peer drained
	l.alternate(
		func(l *lab) { near = remoteWorker("worker", 0).drain(l, l.size(60_000)) },
		func(l *lab) { far = remoteWorker("worker", 2*time.Millisecond).drain(l, l.size(20_000)) },
		func(l *lab) { peer = drainAsynq(l, l.size(15_000), false) },
	)
	l.report.figure("Drain through `jobd work` on loopback, against asynq's in-process no-op", "×", near.rate/peer.rate, atLeast(3), none)
	l.report.drain("Remote", "`jobd work` on loopback", near)
	l.report.drain("Remote", "`jobd work` 2 ms away", far)
	l.report.drain("Remote", "asynq, in-process no-op", peer)
}
