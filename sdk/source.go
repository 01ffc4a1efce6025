// Package sdk holds the source of the Python and Node libraries for `jobd init`. The Go library is a module of its own,
// and embeds itself.
package sdk

import "embed"

// Source has what a project needs of each library, without its tests.
//
//go:embed python/src/jobd/*.py python/src/jobd/py.typed node/package.json node/src node/types
var Source embed.FS
