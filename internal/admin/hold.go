package admin

import (
	"slices"

	"jobd/internal/lazyregexp"
	"jobd/internal/queue/inspect"
)

// The reasons of holds. docs/stuck.md says what to do about each.
const (
	ReasonPaused      = "paused"
	ReasonUnserved    = "unserved"
	ReasonNoHeartbeat = "no_heartbeat"
	ReasonDraining    = "draining"
	ReasonNoWorker    = "no_worker"
	ReasonHandlerDown = "handler_down"
	ReasonBreaker     = "breaker"
	ReasonRedisError  = "redis_error"
	ReasonIsolating   = "isolating"
	ReasonHold        = "hold"
	ReasonMaxRunning  = "max_running"
	ReasonRate        = "rate"
	ReasonSlotsFull   = "slots_full"
	ReasonHeld        = "held"
	ReasonMixedConfig = "mixed_config"
)

// Hold is one reason why a queue's jobs do not start.
type Hold struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// RetryAfterSeconds is the time until a spent rate has room, or until a wait's hold ends.
	RetryAfterSeconds float64 `json:"retry_after_seconds,omitempty"`
	// LongestRunSeconds is the age of the oldest run that has one of the slots. It is 0 if all runs are short.
	LongestRunSeconds float64 `json:"longest_run_seconds,omitempty"`
	// Error is the handler's or Redis's own words.
	Error string `json:"error,omitempty"`
	// Instances names those that the hold is about, if it is about single instances.
	Instances []string `json:"instances,omitempty"`
	// Partial says that other instances, or other keys, go on starting jobs.
	Partial bool `json:"partial,omitempty"`
}

// IsFault reports whether something is broken. Other holds are limits that do their work, or an operator's wish.
func (h Hold) IsFault() bool {
	return slices.Contains([]string{ReasonUnserved, ReasonNoHeartbeat, ReasonNoWorker, ReasonHandlerDown, ReasonBreaker, ReasonRedisError}, h.Reason)
}

// HeldBack picks the queues that have holds. Those with a fault come first.
func HeldBack(queues []Status) []Status {
	var faulty, others []Status
	for _, s := range queues {
		if slices.ContainsFunc(s.Holds, Hold.IsFault) {
			faulty = append(faulty, s)
		} else if len(s.Holds) > 0 {
			others = append(others, s)
		}
	}
	return append(faulty, others...)
}

// keepsBack reports whether the hold is a reason for a job of its queue not to run, or will be once that is due.
func (h Hold) keepsBack(j Job) bool {
	switch j.State {
	case inspect.StateProcessing:
		return h.Reason == ReasonNoHeartbeat && slices.Contains(h.Instances, j.Instance)
	case inspect.StateWaiting, inspect.StateHeld:
		return h.keepsAll()
	case inspect.StateScheduled, inspect.StateSuspended:
		return h.keepsAll() && !slices.Contains([]string{ReasonMaxRunning, ReasonRate, ReasonSlotsFull, ReasonIsolating}, h.Reason)
	}
	return false
}

// keepsAll reports whether the hold is on every job of its queue.
func (h Hold) keepsAll() bool { return !h.Partial && h.Reason != ReasonHeld }

// scriptPosition is what Redis adds to the error of a script.
var scriptPosition = lazyregexp.New(`^ERR (Error running script .*?: @user_script:\d+: )?| script: ([0-9a-f]+, )?on @.*`)

func refusal(err error) Hold { return refusalOf(err.Error()) }

func refusalOf(text string) Hold {
	text = scriptPosition().ReplaceAllString(text, "")
	return Hold{Reason: ReasonRedisError, Message: "Redis refuses jobd's calls: " + text, Error: text}
}
