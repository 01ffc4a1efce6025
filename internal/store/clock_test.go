package store

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheClockTellsStepsFromLateReplies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &KeyGroup{clock: &clock{}}
		c, stepped := s.clock, s.Stepped()
		c.observe(time.Now())
		time.Sleep(time.Minute)

		late := time.Now().Add(-10 * time.Second)
		c.observe(late)
		c.observe(late)
		c.measure(late, late)
		require.Equal(t, time.Now(), s.Now())
		c.observe(time.Now())
		require.Zero(t, s.Steps())

		c.observe(time.Now().Add(2 * time.Hour))
		<-stepped
		require.Equal(t, Step{By: 2 * time.Hour, Seen: time.Now()}, s.LastStep())

		c.observe(time.Now())
		require.EqualValues(t, 1, s.Steps(), "one reply proves no step back")
		time.Sleep(confirmAfter)
		c.observe(time.Now())
		require.Equal(t, Step{By: -2 * time.Hour, Seen: time.Now(), Corrects: true}, s.LastStep())

		c.measure(time.Now(), time.Now().Add(-time.Hour))
		require.EqualValues(t, 3, s.Steps())
		require.Equal(t, time.Now().Add(-time.Hour), s.Now())
	})
}
