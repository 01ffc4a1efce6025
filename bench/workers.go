package main

import "fmt"

func workersRow(l *lab) {
	type worker struct {
		name string
		drained
	}
	var (
		peer    drained
		workers []*worker
		path    = sourcePaths(l)
	)
	sides := []func(*lab){func(l *lab) { peer = drainAsynq(l, l.size(15_000), false) }}
	for _, kind := range []struct{ language, program, file string }{{"Python", "python3", "plain.py"}, {"Node", "node", "plain.mjs"}} {
		for _, slots := range []int{10, 64, 256} {
			w := &worker{name: fmt.Sprintf("a plain %s worker, %d slots", kind.language, slots)}
			queue := settings{"process": []string{kind.program, path("bench/workers/" + kind.file)}, "concurrency": slots}
			workers, sides = append(workers, w), append(sides, func(l *lab) { w.drained = drainCounted(l, queue, l.size(30_000)) })
		}
	}
	l.alternate(sides...)
	for _, w := range workers {
		l.report.figure("Drain through "+w.name+", against asynq's in-process no-op", "×", w.rate/peer.rate, atLeast(1), atLeast(2))
		l.report.drain("Workers with no library", "jobd and "+w.name, w.drained)
	}
	l.report.drain("Workers with no library", "asynq, in-process no-op", peer)
}
