package store

import (
	"errors"
	"io"
	"net"
	"strings"

	"github.com/redis/go-redis/v9"

	"jobd/internal/lazyregexp"
)

// passing are the replies of a Redis that is loading, failing over or resharding.
// Redis 6.2 puts a script's position before the code.
var passing = lazyregexp.New(`(^|: -?)(LOADING|READONLY|UNBLOCKED|TRYAGAIN|CLUSTERDOWN|MASTERDOWN|BUSY|ASK|MOVED|NOSCRIPT|ERR max number of clients) `)

// Transient reports whether the same call may succeed in a moment.
func Transient(err error) bool {
	var refusal redis.Error
	if errors.As(err, &refusal) {
		return passing().MatchString(refusal.Error())
	}
	var network net.Error
	return errors.As(err, &network) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, redis.ErrPoolTimeout) || errors.Is(err, redis.ErrClosed) || errors.Is(err, redis.ErrClusterTopologyUnhealthy)
}

// Full reports whether Redis refused a write because it is past maxmemory.
func Full(err error) bool {
	return err != nil && strings.Contains(err.Error(), "OOM command not allowed")
}

// WrongType reports whether a key holds another type than a command or a script needs.
func WrongType(err error) bool {
	return err != nil && strings.Contains(err.Error(), "WRONGTYPE")
}

// Refused reports whether Redis has answered with an error that will not pass by itself in a moment.
func Refused(err error) bool {
	_, answered := errors.AsType[redis.Error](err)
	return answered && !Transient(err)
}

// unwritable are the replies of a Redis that lacks the replicas or the disk that it needs for a write.
var unwritable = lazyregexp.New(`(^|: -?)(NOREPLICAS|MISCONF) `)

// Unwritable reports whether Redis refuses all writes until its replicas or its disk are back.
func Unwritable(err error) bool {
	refusal, answered := errors.AsType[redis.Error](err)
	return answered && unwritable().MatchString(refusal.Error())
}
