package queue

import (
	"strconv"
	"strings"
	"time"

	"jobd/internal/job"
	"jobd/internal/store/script"
)

// CronTTL is how long the record of a cron entry outlives its last use.
const CronTTL = 400 * 24 * time.Hour

// CronRecord is the companion that tick.lua keeps for an entry.
func CronRecord(name string) string { return "cron:" + name }

// CronSuccess is the companion that holds when an entry's job last succeeded, in milliseconds.
func CronSuccess(name string) string { return CronRecord(name) + ":succeeded" }

// CronRunList is the companion that lists the refs of an entry's last runs.
func CronRunList(name string) string { return "cron-runs:" + name }

// CronFailure is the companion that holds when an attempt of an entry's job last failed, and then a space and the end of its error.
func CronFailure(name string) string { return CronRecord(name) + ":failed" }

func cronNote(companion string, j *job.Job, now time.Time, text string) storeRecord {
	return storeRecord{Name: companion, Value: script.Long(strconv.FormatInt(now.UnixMilli(), 10) + text), TTL: CronTTL.Milliseconds(), Within: CronRecord(j.Cron)}
}

func cronFailure(j *job.Job, now time.Time) storeRecord {
	const longest = 200
	return cronNote(CronFailure(j.Cron), j, now, " "+strings.ToValidUTF8(j.LastError[max(0, len(j.LastError)-longest):], ""))
}
