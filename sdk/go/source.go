// Package sdk holds this module's source for `jobd init --go`. The library is the package jobd.example/sdk/jobd.
package sdk

import "embed"

// Source is embedded here because no other module can embed the files of this one.
//
//go:embed go.mod jobd/*.go jobdtest/*.go internal/capture/*.go
var Source embed.FS
