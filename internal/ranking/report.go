package ranking

import (
	"time"

	"jobd/internal/job"
)

// Query chooses what Read reports.
type Query struct {
	Day   time.Time // any moment of it; zero is today
	Limit int       // rows in each list; zero is DefaultLimit
	// Key and Type, if set, are looked up in their leaderboards.
	Key, Type string
}

// DefaultLimit is the rows in each list unless a Query says otherwise.
const DefaultLimit = 10

// Report is one queue's day. Its JSON is a public interface. Every attempt that a
// handler ran counts as a job, whatever came of it.
type Report struct {
	Queue       string      `json:"queue"`
	Day         string      `json:"day"`
	Jobs        int64       `json:"jobs"`
	Seconds     float64     `json:"seconds"`
	Percentiles Percentiles `json:"percentiles"`
	Slowest     []Run       `json:"slowest"`
	Keys        Boards      `json:"keys"`
	Types       Boards      `json:"types"`
}

// Percentiles are of run time, by nearest rank. They are zero on a day without jobs.
type Percentiles struct {
	P50           float64 `json:"p50_seconds"`
	P95           float64 `json:"p95_seconds"`
	P99           float64 `json:"p99_seconds"`
	RelativeError float64 `json:"relative_error"`
}

// Run is one attempt, which ended At.
type Run struct {
	ID      string      `json:"id"`
	Ref     string      `json:"ref"`
	Type    string      `json:"type"`
	Key     string      `json:"key"`
	Outcome job.Outcome `json:"outcome"`
	Seconds float64     `json:"seconds"`
	At      time.Time   `json:"at"`
}

// Boards ranks the same names in two ways. ByTime's values are seconds.
type Boards struct {
	ByJobs Board `json:"by_jobs"`
	ByTime Board `json:"by_time"`
}

// Board is one leaderboard.
type Board struct {
	// Approximate says that there were more names than room, so that ranks may be off.
	Approximate bool `json:"approximate"`
	// Ranked is how many names have a rank. Any other has at most UnrankedAtMost.
	Ranked         int        `json:"ranked"`
	UnrankedAtMost float64    `json:"unranked_at_most"`
	Top            []Standing `json:"top"`
	// Match is the name that the Query asked about.
	Match *Standing `json:"match,omitempty"`
}

// Standing is a name's place. Its true figure is from Value to AtMost. Equal values
// share a Rank, which is zero for a name that is not on the board.
type Standing struct {
	Rank   int     `json:"rank"`
	Name   string  `json:"name"`
	Value  float64 `json:"value"`
	AtMost float64 `json:"at_most"`
}
