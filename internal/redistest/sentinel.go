package redistest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const primaryName = "jobs"

// quickReplication makes a replica's first copy start at once.
var quickReplication = []string{"--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "1"}

// Sentinel is a primary and its replica, watched by one Sentinel.
type Sentinel struct {
	URL     string                // redis+sentinel://host:port?master_name=jobs
	Client  redis.UniversalClient // follows failovers; closed when the test ends
	Servers []*Server             // the first primary, then its replica
	Watcher *Server               // the Sentinel process
}

// StartSentinel runs the three until the test ends. A primary that is away for a
// second is replaced, and rejoins as the replica once it is restarted. args are
// flags for the primary and the replica.
func StartSentinel(t TB, args ...string) *Sentinel {
	t.Helper()
	return startSentinel(t, time.Second, args)
}

func startSentinel(t TB, downAfter time.Duration, args []string) *Sentinel {
	t.Helper()
	s := &Sentinel{}
	for range 2 {
		// Sentinel has each server write its role to this file.
		s.Servers = append(s.Servers, StartFrom(t, "\n", slices.Concat(quickReplication, args)...))
	}
	primary, replica := s.Servers[0], s.Servers[1]
	replica.do("REPLICAOF", host, primary.port())
	replica.do("CONFIG", "REWRITE")
	replica.await("synchronise", func() error { return replica.follows(primary) })

	s.Watcher = StartFrom(t, fmt.Sprintf(`sentinel monitor %[1]s %[2]s %[3]s 1
sentinel down-after-milliseconds %[1]s %[4]d
sentinel failover-timeout %[1]s 3000
`, primaryName, host, primary.port(), downAfter.Milliseconds()), "--appendonly", "no", "--sentinel")
	// Redis 6.2 refuses this, and takes some ten seconds to demote an old primary.
	_ = s.Watcher.Client.Do(context.Background(), "SENTINEL", "DEBUG",
		"info-period", 500, "ping-period", 200, "publish-period", 250, "tilt-period", 1000).Err()

	s.URL = "redis+sentinel://" + s.Watcher.Addr + "?master_name=" + primaryName
	s.Client = redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName: primaryName, SentinelAddrs: []string{s.Watcher.Addr}, ReadTimeout: patience,
	})
	t.Cleanup(func() { _ = s.Client.Close() })
	s.Settle()
	return s
}

// Primary is the server that Sentinel now names. That is still a killed one until
// its replica has been promoted.
func (s *Sentinel) Primary() *Server {
	s.Watcher.t.Helper()
	addr, _ := s.Watcher.do("SENTINEL", "GET-MASTER-ADDR-BY-NAME", primaryName).StringSlice()
	if strings.Join(addr, ":") == s.Servers[0].Addr {
		return s.Servers[0]
	}
	return s.Servers[1]
}

// Replica is the server that is not the Primary.
func (s *Sentinel) Replica() *Server {
	s.Watcher.t.Helper()
	if s.Primary() == s.Servers[0] {
		return s.Servers[1]
	}
	return s.Servers[0]
}

// Settle waits until the replica has synchronised and Sentinel knows it, so that
// a failover can succeed. Both servers have to be running.
func (s *Sentinel) Settle() {
	s.Watcher.t.Helper()
	s.Watcher.await("see a replica in step", func() error {
		return errors.Join(s.Replica().follows(s.Primary()), s.Watcher.says("master-link-status:ok", "SENTINEL", "REPLICAS", primaryName))
	})
}

// Failover has Sentinel promote the replica, and waits until it names the new
// primary. The old one takes writes, which are lost, until it is demoted: see Settle.
func (s *Sentinel) Failover() {
	s.Watcher.t.Helper()
	s.Settle()
	next := s.Replica()
	s.Watcher.await("fail over", func() error {
		if s.Primary() == next {
			return nil
		}
		// It is refused while one is under way, and repeats one that was given up.
		err := s.Watcher.Client.Do(context.Background(), "SENTINEL", "FAILOVER", primaryName).Err()
		time.Sleep(50 * time.Millisecond)
		if s.Primary() == next {
			return nil
		}
		return errors.Join(errors.New("the primary is unchanged"), err)
	})
}
