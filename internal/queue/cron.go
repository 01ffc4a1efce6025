package queue

import "time"

// cronTTL is how long the record of a cron entry outlives its last use.
const cronTTL = 400 * 24 * time.Hour

// cronSuccess is the companion that holds when an entry's job last succeeded, in milliseconds.
func cronSuccess(name string) string { return "cron:" + name + ":succeeded" }
