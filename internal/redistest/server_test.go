package redistest_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"jobd/internal/redistest"
)

const (
	patience = 30 * time.Second
	poll     = 5 * time.Millisecond
)

func refuses(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	if err == nil {
		_ = conn.Close()
	}
	return err != nil
}

func TestDataSurvivesKillAndStop(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	for i, end := range []func(){s.Kill, s.Stop} {
		require.NoError(t, s.Client.Incr(t.Context(), "n").Err())
		pid := s.Pid()
		end()
		require.True(t, refuses(s.Addr))
		s.Restart()
		require.NotEqual(t, pid, s.Pid())
		require.Equal(t, fmt.Sprint(i+1), s.Client.Get(t.Context(), "n").Val())
	}
}

func TestPasswordReachesURLAndClient(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t, "--requirepass", "p@ss/word")
	require.NoError(t, s.Client.Ping(t.Context()).Err())
	options, err := redis.ParseURL(s.URL)
	require.NoError(t, err)
	require.Equal(t, "p@ss/word", options.Password)
}

func TestFreePortsAreDistinct(t *testing.T) {
	t.Parallel()
	seen := map[int]bool{}
	for range 400 { // unreserved random picks would almost surely collide
		port := redistest.FreePort(t)
		require.False(t, seen[port])
		seen[port] = true
	}
}

func TestServerDiesWithTheTestBinary(t *testing.T) {
	t.Parallel()
	if os.Getenv("REDISTEST_VICTIM") != "" {
		fmt.Println(redistest.Start(t).Addr)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), "REDISTEST_VICTIM=1", "TMPDIR="+t.TempDir())
	_, err := victim.StdinPipe()
	require.NoError(t, err)
	out, err := victim.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, victim.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	conn, err := net.Dial("tcp", strings.TrimSpace(line))
	require.NoError(t, err)
	defer conn.Close()

	require.NoError(t, victim.Process.Kill())
	require.Error(t, victim.Wait())
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(patience)))
	_, err = conn.Read(make([]byte, 1))
	require.Error(t, err)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
}
