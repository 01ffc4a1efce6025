package store

const (
	RequestConnections = requestConnections
	WorkConnections    = workConnections
	ReplicaTimeout     = replicaTimeout
)

var ErrMarkerGone = errMarkerGone
