package queue

import "time"

// CronTTL is how long the record of a cron entry outlives its last use.
const CronTTL = 400 * 24 * time.Hour

// CronRecord is the companion that tick.lua keeps for an entry.
func CronRecord(name string) string { return "cron:" + name }

// CronSuccess is the companion that holds when an entry's job last succeeded, in milliseconds.
func CronSuccess(name string) string { return CronRecord(name) + ":succeeded" }
