package child

import (
	"syscall"
	"time"

	"jobd/internal/sleep"
)

// killPatience bounds the wait for a process that KILL does not end: one that is
// stuck in the kernel, or that has become another user's.
const killPatience = 10 * time.Second

// family is a child's descendants: the members of its group, and those whose
// environment has an entry that starts with envTag. Either may be left out.
type family struct {
	group  int
	envTag string
}

// signal sends sig, which may be 0, and reports whether anyone was alive to get it.
func (f family) signal(sig syscall.Signal) bool {
	inGroup := f.group != 0 && syscall.Kill(-f.group, sig) == nil
	if !inGroup && f.envTag == "" {
		return false
	}
	inGroup, strays := f.survey(inGroup)
	for _, pid := range strays {
		// Its group may have members without envTag, and may be one that jobd died too soon to register.
		if group, err := syscall.Getpgid(pid); sig == syscall.SIGKILL && err == nil && group > 1 && group != syscall.Getpgrp() {
			_ = syscall.Kill(-group, sig)
		}
		_ = syscall.Kill(pid, sig)
	}
	return inGroup || len(strays) > 0
}

// signalUntilGone reports whether the family ended before the deadline.
func (f family) signalUntilGone(sig syscall.Signal, deadline time.Time) bool {
	pauses := sleep.Backoff(time.Millisecond, 100*time.Millisecond)
	for f.signal(sig) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pauses.NextBackOff())
	}
	return true
}
