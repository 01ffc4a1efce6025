package scheduler

import (
	"context"
	"time"

	"go.uber.org/zap"
)

const (
	// A step back may itself be the mistake. Jobs that were moved to suit it would run
	// early once it is corrected, so it has to last this long first.
	stepBackLasts = 30 * time.Second
	// A repair is made twice, for the jobs that others timed before they noticed the step.
	repairAgainAfter = 5 * time.Second
)

// repair brings forward the retries and delays that were timed while Redis's clock was
// ahead, once it has stepped back.
func (m *Mover) repair(ctx context.Context) error {
	if steps := m.set.Steps(); m.steps.Swap(steps) != steps {
		m.repairs = nil
		if step := m.set.LastStep(); step.By < 0 {
			first := step.Seen
			if !step.Corrects {
				first = first.Add(stepBackLasts)
			}
			m.repairs = []time.Time{first, first.Add(repairAgainAfter)}
		}
	}
	if len(m.repairs) == 0 || time.Now().Before(m.repairs[0]) {
		return nil
	}
	moved, done, err := m.set.Retime(ctx)
	m.retimed += moved
	switch {
	case err != nil:
		return err
	case !done:
		m.Expect(0) // Due jobs are promoted between the pages.
		return nil
	case m.retimed > 0:
		m.log.Warn("brought forward the jobs that were timed while Redis's clock was ahead", zap.Int("jobs", m.retimed))
	}
	m.repairs, m.retimed = m.repairs[1:], 0
	return nil
}
