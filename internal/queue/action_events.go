package queue

import (
	"strings"

	"jobd/internal/job"
)

// EditedEvent announces that an operator has changed these fields of a job.
func EditedEvent(j *job.Job, changed []string) Announcement {
	return actionEvent("edited", j, `,"changed":["`+strings.Join(changed, `","`)+`"]`)
}

// RequeuedEvent announces that a running job was stopped and put back on an operator's word.
func RequeuedEvent(j *job.Job) Announcement { return actionEvent("requeued", j, "") }

// actionEvent names a job as an outcome does. The members, each after a comma, are added to its data.
func actionEvent(kind string, j *job.Job, members string) Announcement {
	event := (&Report{Job: j, Outcome: job.Cancelled}).Event() // That outcome has no error.
	return Announcement{Type: kind, Data: strings.TrimSuffix(event.Data, "}") + members + "}"}
}
