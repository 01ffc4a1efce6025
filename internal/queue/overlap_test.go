package queue_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"jobd/internal/queue"
	"jobd/internal/queue/queuetest"
	"jobd/internal/redistest"
)

// halves is an owner with four claims, of which it settles two in each of two exchanges that are out together.
type halves struct {
	fixture
	owner  *queue.Owner
	claims []*queue.Claim
}

func newHalves(t *testing.T) (halves, *redistest.Proxy) {
	f, proxy := queuetest.Proxied[fixture](t)
	f.LPushNumbers(8)
	o := f.Join("a")
	return halves{f, o, f.Exchange(o, 4).Claimed}, proxy
}

// begin settles two claims, and waits until the call has ended without telling the owner.
func (h halves) begin(first, second int) {
	for _, c := range []*queue.Claim{h.claims[first], h.claims[second]} {
		h.owner.Settle(c, &queue.Settlement{})
	}
	require.True(h, h.owner.MayBegin())
	replied := make(chan struct{})
	h.owner.Begin(h.Context(), 2, func() { close(replied) })
	<-replied
}

func (h halves) finish() queue.Exchange {
	x, err := h.owner.Finish()
	require.NoError(h, err)
	return x
}

func (h halves) processing() []string { return h.Payloads(h.Q.Companion("processing:a")) }

func TestASecondExchangeNamesClaimsAsTheFirstLeavesThem(t *testing.T) {
	h, _ := newHalves(t)
	h.begin(0, 2)
	require.False(t, h.owner.MayBegin(), "there is nothing to settle")
	h.begin(1, 3)
	require.Equal(t, []string{"4", "5", "6", "7"}, h.processing())
	for _, settled := range [][]*queue.Claim{{h.claims[0], h.claims[2]}, {h.claims[1], h.claims[3]}} {
		x := h.finish()
		require.Equal(t, settled, x.Settled)
		require.Len(t, x.Claimed, 2)
	}
	require.False(t, h.owner.Busy())
}

func TestASecondExchangeDoesNothingIfTheFirstIsLate(t *testing.T) {
	h, proxy := newHalves(t)
	_, release := proxy.Hold(queuetest.IsScript)
	h.begin(0, 2)
	h.begin(1, 3)
	require.Equal(t, []string{"0", "1", "2", "3"}, h.processing())
	release()
	_, err := h.owner.Finish()
	require.Error(t, err)
	require.Empty(t, h.finish().Settled)

	x := h.Exchange(h.owner, 0)
	require.Equal(t, []*queue.Claim{h.claims[0], h.claims[2]}, x.Settled)
	require.Len(t, x.Found, 2)
	require.Equal(t, []*queue.Claim{h.claims[1], h.claims[3]}, h.Exchange(h.owner, 0).Settled)
	require.Equal(t, []string{"4", "5"}, h.processing())
}

func TestASecondExchangeIsFoundAgainIfTheFirstOnesReplyIsLost(t *testing.T) {
	h, proxy := newHalves(t)
	proxy.DropReply(queuetest.IsScript)
	h.begin(0, 2)
	h.begin(1, 3)
	_, err := h.owner.Finish()
	require.Error(t, err)
	require.Empty(t, h.finish().Claimed, "their places in the list are not known")

	x := h.Exchange(h.owner, 0)
	require.Equal(t, h.claims, x.Settled)
	require.Len(t, x.Found, 4)
}

func TestAnOwnerIsNotAloneWhileAnotherClaims(t *testing.T) {
	f := queuetest.Alone[fixture](t)
	f.LPushNumbers(9)
	a, b := f.Join("a"), f.Join("b")
	require.True(t, f.Exchange(a, 2).Alone)
	f.Exchange(b, 2)
	require.False(t, f.Exchange(a, 2).Alone)
	require.True(t, f.Exchange(a, 2).Alone)
	require.False(t, f.Exchange(a, 2).Alone, "the queue has run out")
}
