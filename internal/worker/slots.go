package worker

import "sync"

// slots is a pool of places for jobs. A job takes one when it is claimed, and gives it back
// when it is settled. An exchange claims no more jobs than it records settlements for, so a
// crash repeats at most as many jobs as there are slots.
type slots struct {
	mu          sync.Mutex
	size, taken int
}

// resize leaves the jobs alone that no longer fit.
func (s *slots) resize(size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size = size
}

func (s *slots) free() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return max(0, s.size-s.taken)
}

func (s *slots) take(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken += n
}

func (s *slots) release() { s.take(-1) }
