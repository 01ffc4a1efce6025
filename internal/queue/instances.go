package queue

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	heartbeatScript = loadScript("heartbeat")
	revokeScript    = loadScript("revoke")
)

// About is what an instance says of itself.
type About struct {
	Host         string    `json:"host"`
	PID          int       `json:"pid"`
	Version      string    `json:"version"`
	StartedAt    time.Time `json:"started_at"`
	LeaseSeconds float64   `json:"lease_seconds"`
	Queues       []string  `json:"queues"`
}

// Lease is how long each of the instance's heartbeats lasts.
func (a About) Lease() time.Duration { return time.Duration(a.LeaseSeconds * float64(time.Second)) }

// Instance is a record in the registry of leases.
type Instance struct {
	Name string `json:"name"`
	About
	// Deadline is when the lease lapses or, if Revoked, when it was revoked.
	Deadline time.Time `json:"-"`
	Revoked  bool      `json:"-"`
}

// Heartbeat renews an instance's lease, or with joining makes it. It reports
// false if the lease is gone; that name can never be used again.
func (s *Store) Heartbeat(ctx context.Context, name string, about About, joining bool) (bool, error) {
	text, err := json.Marshal(about)
	if err != nil {
		return false, err
	}
	var r struct {
		Renewed bool  `msgpack:"renewed"`
		Now     int64 `msgpack:"now_us"`
	}
	a, sent := map[string]any{"name": name, "lease_ms": about.Lease().Milliseconds(), "joining": joining, "about": string(text)}, time.Now()
	if _, err := heartbeatScript.Run(ctx, s.leaseClient, []string{s.names.instances()}, a, &r); err != nil {
		return false, err
	}
	s.clock.measure(sent, time.UnixMicro(r.Now))
	return r.Renewed, nil
}

// Revoke ends a lease if it has lapsed, and reports whether the instance is now without one.
func (s *Store) Revoke(ctx context.Context, name string) (bool, error) {
	return s.revoke(ctx, map[string]any{"name": name})
}

// RevokeUnrenewed is Revoke for a lease that the caller knows to be over, whatever Redis's
// clock says. It does nothing if the instance has renewed it since the record was read.
func (s *Store) RevokeUnrenewed(ctx context.Context, in Instance) (bool, error) {
	return s.revoke(ctx, map[string]any{"name": in.Name, "deadline_ms": in.Deadline.UnixMilli()})
}

// Resign ends the caller's own lease.
func (s *Store) Resign(ctx context.Context, name string) error {
	_, err := s.revoke(ctx, map[string]any{"name": name, "resigning": true})
	return err
}

func (s *Store) revoke(ctx context.Context, a map[string]any) (bool, error) {
	var r struct {
		Revoked bool `msgpack:"revoked"`
	}
	_, err := revokeScript.Run(ctx, s.client, []string{s.names.instances()}, a, &r)
	return r.Revoked, err
}

// Forget removes the record of an instance that was revoked and reaped.
func (s *Store) Forget(ctx context.Context, name string) error {
	return s.client.HDel(ctx, s.names.instances(), name).Err()
}

// Instances lists the registry by name, revoked leases included.
func (s *Store) Instances(ctx context.Context) ([]Instance, error) {
	records, err := s.client.HGetAll(ctx, s.names.instances()).Result()
	if err != nil {
		return nil, err
	}
	all := make([]Instance, 0, len(records))
	for name, record := range records {
		// A damaged record reads as a lease that lapsed long ago, and is cleared like one.
		deadline, about, _ := strings.Cut(record, " ")
		ms, _ := strconv.ParseInt(deadline, 10, 64)
		in := Instance{Name: name, Deadline: time.UnixMilli(max(ms, -ms)), Revoked: ms < 0}
		_ = json.Unmarshal([]byte(about), &in.About)
		all = append(all, in)
	}
	slices.SortFunc(all, func(a, b Instance) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

// Served lists the queues that jobd serves, and those that it served and that still have jobs.
func (s *Store) Served(ctx context.Context) ([]string, error) {
	instances, err := s.Instances(ctx)
	if err != nil {
		return nil, err
	}
	served, err := s.client.SMembers(ctx, s.names.queues()).Result()
	if err != nil {
		return nil, err
	}
	for _, in := range instances {
		served = append(served, in.Queues...)
	}
	slices.Sort(served)
	return slices.Compact(served), nil
}

// Remember keeps the queue in Served after its instances have gone.
func (q *Queue) Remember(ctx context.Context) error {
	return q.store.force(ctx, q.store.names.queues(), "SADD", q.name)
}

var retireScript = loadScript("retire")

// Retire undoes Remember if the queue has no jobs and no owners.
func (q *Queue) Retire(ctx context.Context) error {
	var r struct {
		Retired bool `msgpack:"retired"`
	}
	if _, err := retireScript.Run(ctx, q.store.client, q.keys, nil, &r); err != nil || !r.Retired {
		return err
	}
	return q.store.client.SRem(ctx, q.store.names.queues(), q.name).Err()
}
