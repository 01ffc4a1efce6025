package store

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
)

type refusal string

func (r refusal) Error() string { return string(r) }
func (refusal) RedisError()     {}

func TestTransientGoesByTheReplysCode(t *testing.T) {
	t.Parallel()
	for reply, want := range map[refusal]bool{
		"MOVED 1 127.0.0.1:1":               true,
		"ERR max number of clients reached": true,
		"ERR Error running script (call to f_0): @user_script:1: @user_script: 1: -READONLY You can't write": true,
		"WRONGTYPE queue:TASK is a string where jobd needs a list: rename or delete it":                      false,
		"WRONGTYPE queue:BUSY is a string where jobd needs a list: rename or delete it":                      false,
	} {
		assert.Equal(t, want, Transient(reply), reply)
	}
	assert.True(t, Transient(redis.ErrClusterTopologyUnhealthy))
}
