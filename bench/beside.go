package main

// featureCost is the most that a feature may cost Redis, against a plain job.
var featureCost = atMost(2.5)

// A trial measures a feature alone, beside a plain drain of the same round.
type trial struct {
	name string
	must bound
	// drain's redisCPU is for one whole job.
	drain func(*lab) drained
	// uses, unless it is 0, is how often each job uses the feature on top of one plain run, which is then not counted.
	uses int
}

// besidePlain reports each trial's cost against a plain job's, and returns the drains.
func besidePlain(l *lab, table string, trials ...trial) []drained {
	var plain drained
	all := make([]drained, len(trials))
	sides := []func(*lab){func(l *lab) { plain = drainJobd(l, l.size(100_000), slots, 1) }}
	for i, f := range trials {
		sides = append(sides, func(l *lab) { all[i] = f.drain(l) })
	}
	l.alternate(sides...)
	l.report.drain(table, "A plain job", plain)
	for i, f := range trials {
		d := all[i]
		if uses := float64(f.uses); uses > 0 {
			d = drained{rate: d.rate * uses, redisCPU: (d.redisCPU - plain.redisCPU) / uses}
		}
		l.report.figure(f.name+", Redis's CPU against a plain job's", "×", d.redisCPU/plain.redisCPU, f.must, atMost(1.5))
		l.report.drain(table, f.name, d)
	}
	return all
}
