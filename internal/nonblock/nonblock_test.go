package nonblock_test

import (
	"bytes"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/nonblock"
)

func connect(t *testing.T) (near *nonblock.Conn, far *net.TCPConn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	dialled, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	accepted, err := listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = dialled.Close(), accepted.Close() })
	return nonblock.Wrap(dialled), accepted.(*net.TCPConn)
}

func TestMoreBytesThanTheSocketHoldsArriveWhole(t *testing.T) {
	t.Parallel()
	near, far := connect(t)
	sent := bytes.Repeat([]byte("0123456789"), 1<<20)
	go func() {
		all, _ := io.ReadAll(io.LimitReader(far, int64(len(sent))))
		_, _ = far.Write(all)
		_ = far.Close()
	}()
	n, err := near.Write(sent)
	require.NoError(t, err)
	assert.Len(t, sent, n)
	back, err := io.ReadAll(near)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(sent, back))
}

func TestErrorsAreThoseOfAnyConnection(t *testing.T) {
	t.Parallel()
	near, far := connect(t)
	failure := func(_ int, err error) *net.OpError {
		var failed *net.OpError
		require.ErrorAs(t, err, &failed)
		return failed
	}
	require.NoError(t, near.SetReadDeadline(time.Now().Add(time.Millisecond)))
	late := failure(near.Read(make([]byte, 1)))
	require.ErrorIs(t, late, os.ErrDeadlineExceeded)
	assert.True(t, late.Timeout())
	assert.Equal(t, "read", late.Op)

	require.NoError(t, near.SetReadDeadline(time.Time{}))
	require.NoError(t, far.SetLinger(0))
	require.NoError(t, far.Close())
	require.ErrorIs(t, failure(near.Read(make([]byte, 1))), syscall.ECONNRESET)
	require.ErrorIs(t, failure(near.Write([]byte("x"))), syscall.EPIPE)

	require.NoError(t, near.Close())
	require.ErrorIs(t, failure(near.Read(make([]byte, 1))), net.ErrClosed)
}

func TestAPeekSeesThatTheOtherEndHasClosed(t *testing.T) {
	t.Parallel()
	near, far := connect(t)
	require.NoError(t, far.Close())
	_, err := near.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
	raw, err := near.SyscallConn()
	require.NoError(t, err)
	peeked := false
	require.NoError(t, raw.Read(func(uintptr) bool { peeked = true; return true }))
	assert.True(t, peeked)
}
