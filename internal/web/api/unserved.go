package api

import (
	"errors"
	"fmt"

	"jobd/internal/fleet"
	"jobd/internal/job"
)

var errFound = errors.New("found")

// unservedWarning says if jobs that have just been stored, or their stages or children, are for a queue that nobody serves.
func (s *server) unservedWarning(c *call, jobs ...*job.Job) string {
	db, own := s.Fleet.Store, c.q.Name()
	if !s.Fleet.Configures(own) && fleet.NoteSentOften(c.ctx, db, own) {
		return fmt.Sprintf("no running instance serves queue %q; its jobs wait until a `jobd serve` does", own)
	}
	warning := ""
	for _, j := range jobs {
		if j.Then == nil && j.Children == nil {
			continue
		}
		err := j.Walk(own, func(_ *job.Job, queue string) error {
			if queue == own || s.Fleet.Configures(queue) || !fleet.IsUnserved(c.ctx, db, queue) {
				return nil
			}
			warning = fmt.Sprintf("a stage or a child is for queue %q, which no running instance serves; it will wait until a `jobd serve` does", queue)
			return errFound
		})
		if err != nil {
			break
		}
	}
	return warning
}
