package handler

import (
	"maps"
	"slices"

	"jobd/internal/job"
)

var null = []byte("null")

// Payload is the JSON that a handler gets for the job. It is read-only.
func Payload(j *job.Job) []byte {
	if len(j.Payload) == 0 {
		return null
	}
	return j.Payload
}

// AppendMeta appends the job's meta as a JSON object, in the order of its names.
func AppendMeta(dst []byte, j *job.Job) []byte {
	if len(j.Meta) == 0 {
		return append(dst, "{}"...)
	}
	separator := byte('{')
	for _, name := range slices.Sorted(maps.Keys(j.Meta)) {
		dst = job.AppendString(append(dst, separator), name)
		dst = job.AppendString(append(dst, ':'), j.Meta[name])
		separator = ','
	}
	return append(dst, '}')
}
