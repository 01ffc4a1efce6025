package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"jobd/internal/redistest"
)

// patience bounds every wait, so that a lost job fails its row instead of hanging it.
const patience = 2 * time.Minute

// session is what all rows share.
type session struct {
	ctx        context.Context
	jobd, self string
	scale      float64
	round      int
	report     report
}

// lab owns the servers, processes and files of one run, as a testing.T would.
type lab struct {
	*session
	cleanups []func()
	children []*child
}

var _ redistest.TB = (*lab)(nil)

// failure is what Fatalf unwinds a row with.
type failure struct{ error }

// attempt runs f in a new lab, and returns what it failed with.
func (s *session) attempt(f func(*lab)) (err error) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case failure:
			err = p.error
		default:
			panic(p)
		}
	}()
	s.isolate(f)
	return nil
}

// isolate runs f in a new lab, and leaves nothing of it behind.
func (s *session) isolate(f func(*lab)) {
	l := &lab{session: s}
	defer func() {
		for _, cleanup := range slices.Backward(l.cleanups) {
			cleanup()
		}
	}()
	f(l)
}

// alternate isolates each side, in an order that reverses from round to round.
func (s *session) alternate(sides ...func(*lab)) {
	if s.round%2 == 1 {
		slices.Reverse(sides)
	}
	for _, side := range sides {
		s.isolate(side)
	}
}

// size is a count of jobs at the session's scale.
func (s *session) size(n int) int { return max(2, int(float64(n)*s.scale)) }

func (l *lab) Helper()          {}
func (l *lab) Cleanup(f func()) { l.cleanups = append(l.cleanups, f) }

func (l *lab) Fatalf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

func (l *lab) TempDir() string {
	dir, err := os.MkdirTemp("", "jobd-bench-")
	l.check(err)
	l.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (l *lab) check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// await polls until the condition holds, and returns when it saw that.
func (l *lab) await(what string, every time.Duration, condition func() bool) time.Time {
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(every) {
		l.check(l.ctx.Err())
		for _, c := range l.children {
			if c.gone() && c.err != nil {
				l.Fatalf("waiting for %s: %s: %v\n%s", what, c.cmd.Path, c.err, c.output())
			}
		}
		if time.Now().After(deadline) {
			l.Fatalf("waited %s for %s", patience, what)
		}
	}
	return time.Now()
}

func (l *lab) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-l.ctx.Done():
		l.check(l.ctx.Err())
	}
}

// watch samples in the background. peak ends that and returns the largest sample.
func (l *lab) watch(every time.Duration, sample func() float64) (peak func() float64) {
	ctx, stop := context.WithCancel(l.ctx)
	var largest float64
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for ok := true; ok; ok = ctx.Err() == nil {
			largest = max(largest, sample())
			time.Sleep(every)
		}
	}()
	peak = func() float64 {
		stop()
		<-ended
		return largest
	}
	l.Cleanup(func() { peak() })
	return peak
}
